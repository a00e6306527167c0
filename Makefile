PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo lint test upstream

install: $(INSTALLED)

$(INSTALLED): setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[birdnet,dev,encoders,onnx,tensorboard]'
	touch $@

demo: install
	$(BIN)/python recipes/DESED/train.py hparams/cmt.yaml

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4

upstream: install
	$(BIN)/python upstream/write.py "$(SPEECHBRAIN)" $(ONLY)
