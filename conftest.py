"""Fixtures for the tests and for the examples in docstrings."""

import os
from pathlib import Path

import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def reference_data():
    if not os.environ.get("CMT_REFERENCE_DATA"):
        pytest.skip("CMT_REFERENCE_DATA is not set")
    return Path(os.environ["CMT_REFERENCE_DATA"])


@pytest.fixture(scope="session")
def model_folder():
    """A tiny model in format 1, which every later version must open."""
    return Path(__file__).parent / "tests/stored/format_1/crnn/model"
