PYTHON ?= python3
BIN := .venv/bin
EXTRAS := birdnet,encoders,onnx,tensorboard

.PHONY: install demo lint test upstream

install: .venv/.installed

.venv/.installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[$(EXTRAS)]'
	touch $@

.venv/.tools: .venv/.installed
	$(BIN)/pip install --editable '.[$(EXTRAS),dev]'
	touch $@

demo: install
	$(BIN)/python recipes/DESED/train.py hparams/cmt.yaml

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4

upstream: .venv/.tools
	$(BIN)/python upstream/write.py "$(SPEECHBRAIN)" $(ONLY)
