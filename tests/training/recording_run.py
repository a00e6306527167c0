"""Runs the recipe, spoils one process's batch, and saves what each saw."""

import atexit
import os
import sys
from functools import partial
from pathlib import Path

import torch

from cmt_plugin.field import training

folder, recipe_folder, *arguments = sys.argv[1:]
sys.path.insert(0, recipe_folder)
import train  # noqa: E402

rank = int(os.environ["RANK"])
record = {"batches": [], "preparations": 0}
prepare = train.prepare


@atexit.register  # Before the recipe's handlers, so it runs after them.
def save_record():
    names = Path("/proc/self/task").glob("*/comm")
    record["threads"] = [name.read_text() for name in names]
    torch.save(record, Path(folder) / f"rank{rank}.pt")


def counted_prepare(run):
    record["preparations"] += 1
    return prepare(run)


class RecordingBrain(train.SEDBrain):
    def fit_batch(self, batch):
        record["batches"].append(batch["position"].tolist())
        if rank == 1 and len(record["batches"]) == 3:
            batch["sig"][0] = torch.nan
        loss = super().fit_batch(batch)
        record["steps"] = self.optimizer_step
        teacher = self.networks.get("teacher", torch.nn.Identity())
        record["teacher"] = [p.clone() for p in teacher.parameters()]
        record["method"] = [b.clone() for b in self.method.buffers()]
        return loss

    def score(self, loader):
        windows = (loader.dataset.windows[n] for n in loader.sampler)
        record["scored"] = {window.recording.id for window in windows}
        return super().score(loader)


train.main = partial(train.main, brain_class=RecordingBrain)
train.prepare = counted_prepare
training.train(arguments)
