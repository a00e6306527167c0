import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(torch.cuda.is_available(), reason="they run on the GPU")
def test_the_cuda_tests_pass_on_a_stand_in(reference_data, tmp_path, request):
    """The stand-in cannot be undone, so they share a process of their own."""
    tests = Path(__file__).with_name("test_cuda.py")
    options = ["-p", "tests.devices.stand_in", "-p", "no:cacheprovider"]
    options += [
        "-q",
        "--tb=short",
        f"--basetemp={tmp_path}",
        "-k",
        "not compil",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", tests, *options],
        cwd=request.config.rootpath,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout.splitlines()[-1]
