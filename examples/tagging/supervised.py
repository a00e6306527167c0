"""A stock SpeechBrain classifier, which the other two scripts extend.

> python supervised.py tagging.yaml
"""

import sys
from collections.abc import Callable
from typing import Any

import speechbrain as sb
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.dataio.batch import PaddedBatch
from speechbrain.dataio.dataset import DynamicItemDataset
from speechbrain.dataio.sampler import ReproducibleWeightedRandomSampler
from torch import Tensor
from torch.utils.data import ConcatDataset

PITCHES = 400, 1500, 4000
UNLABELED = -100  # The label that torch's losses skip


class Tagger(sb.Brain):
    """Learns from the labelled clips alone."""

    def compute_forward(self, batch: Any, stage: sb.Stage) -> Tensor:
        """Each class's log-probability in each clip."""
        return classify(self.modules, noisy_features(self, batch))

    def compute_objectives(
        self, predictions: Tensor, batch: Any, stage: sb.Stage
    ) -> Tensor:
        """The loss on the labelled clips."""
        return labelled_loss(predictions, batch.label)


def noisy_features(brain: sb.Brain, batch: Any) -> Tensor:
    """Features, with other stretches dropped at each call."""
    wavs, _ = batch.to(brain.device).sig
    return brain.hparams.noise(brain.hparams.features(wavs))


def classify(modules: Any, features: Tensor) -> Tensor:
    """Runs the network, whose parts are separate modules."""
    return modules.classifier(modules.encoder(features).mean(1))


def labelled_loss(log_probabilities: Tensor, labels: Tensor) -> Tensor:
    """The mean over the labelled clips, of which a batch may have none."""
    labels = labels.to(log_probabilities.device)
    total = torch.nn.NLLLoss(reduction="sum")(log_probabilities, labels)
    return total / (labels != UNLABELED).sum().clamp(min=1)


def tones(n_clips: int, labelled: bool = True) -> DynamicItemDataset:
    """Stand-in data: half a second of noise with one of three tones."""
    clips: dict = {str(n): {"kind": n % 3} for n in range(n_clips)}
    phases = 2 * torch.pi * torch.arange(8000) / 16000
    for clip in clips.values():
        clip["sig"] = (PITCHES[clip["kind"]] * phases).sin() + torch.randn(8000)
    dataset = DynamicItemDataset(clips)
    dataset.add_dynamic_item(
        lambda kind: kind if labelled else UNLABELED, "kind", "label"
    )
    dataset.set_output_keys(["id", "sig", "label"])
    return dataset


def fit(brain: sb.Brain, *datasets: DynamicItemDataset) -> None:
    """Draws equally often from each dataset, however large it is."""
    hparams, mixed = brain.hparams, ConcatDataset[dict](datasets)
    weights = [1 / len(each) for each in datasets for _ in range(len(each))]
    n_draws = hparams.steps_per_epoch * hparams.batch_size
    options = {
        "sampler": ReproducibleWeightedRandomSampler(weights, n_draws, True),
        "batch_size": hparams.batch_size,
        "collate_fn": PaddedBatch,
    }
    epochs = range(hparams.number_of_epochs)
    brain.fit(epochs, mixed, train_loader_kwargs=options)


def run(build_brain: Callable[[dict, Any], sb.Brain]) -> None:
    """Trains on 16 labelled and 320 unlabelled clips, and prints accuracy."""
    hparams_file, run_opts, overrides = sb.parse_arguments(sys.argv[1:])
    with open(hparams_file, encoding="utf-8") as file:
        hparams = load_hyperpyyaml(file, overrides)
    brain = build_brain(hparams, run_opts)
    fit(brain, tones(16), tones(320, labelled=False))

    test = PaddedBatch(list(tones(200)))
    scores = classify(brain.modules.cpu(), hparams["features"](test.sig.data))
    print(f"accuracy: {(scores.argmax(1) == test.label).float().mean():.3f}")


def build_brain(hparams: dict, run_opts: Any) -> sb.Brain:
    """The supervised Brain."""
    return Tagger(hparams["modules"], hparams["opt_class"], hparams, run_opts)


if __name__ == "__main__":
    run(build_brain)
