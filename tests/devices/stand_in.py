"""A pytest plugin that gives the process a GPU which computes on the CPU."""

import os
import sys
from importlib import import_module
from pathlib import Path

import pytest


def pytest_configure(config):
    sys.path.append(str(Path(os.environ["CMT_REFERENCE_DATA"], "tools")))
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    stand_in = import_module("stand_in_gpu")
    sys.dont_write_bytecode = before
    stand_in.install()
    # Apple's GPU has none, so nothing of ours may need it.
    stand_in.rules["float64"] = False
    config.stand_in_waits = stand_in.waits


@pytest.fixture(autouse=True)
def float64_for_the_loss_scaler(request, monkeypatch):
    """Torch's scaler needs it, and fp16 is refused on any device but CUDA."""
    if "fp16" in request.node.name:
        monkeypatch.setitem(sys.modules["stand_in_gpu"].rules, "float64", True)
