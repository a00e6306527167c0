import subprocess
import sys

from cmt_plugin.training.run import lock_folder

# Takes the folder, and is killed while a forked worker lives on.
KILLED_RUN = """
import os, sys
from pathlib import Path
from cmt_plugin.errors import exit_on_input_error
from cmt_plugin.training.run import lock_folder
with exit_on_input_error():
    lock = lock_folder(Path(sys.argv[1]))
if os.fork():
    os.kill(os.getpid(), 9)
print("working", flush=True)
sys.stdin.read()
"""


def start_run(folder):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", KILLED_RUN, folder]
    return subprocess.Popen(command, text=True, **pipes)


def test_a_folder_is_refused_to_other_processes_alone(tmp_path):
    locks = [lock_folder(tmp_path), lock_folder(tmp_path)]
    with start_run(tmp_path) as other:
        assert "is in use by another run" in other.communicate()[1]
    assert all(lock.is_locked for lock in locks)


def test_a_killed_runs_workers_do_not_hold_its_folder(tmp_path):
    with start_run(tmp_path) as killed:
        assert killed.stdout.readline() == "working\n" and killed.wait() == -9
        assert lock_folder(tmp_path).is_locked
