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
