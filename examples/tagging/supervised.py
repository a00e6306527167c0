"""A stock SpeechBrain tagger, which the other two scripts extend.

> python supervised.py tagging.yaml
"""

import sys
from collections.abc import Callable
from typing import Any

import speechbrain as sb
import torch
from hyperpyyaml import load_hyperpyyaml
from torch import Tensor
from torch.nn.functional import binary_cross_entropy
from torch.utils.data import DataLoader

# Labelled waveforms, their tags, and unlabelled waveforms.
Batch = tuple[Tensor, Tensor, Tensor]


class Tagger(sb.Brain):
    """Learns from the labelled clips alone."""

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        """Each class's probability in each labelled clip."""
        return self.modules.student(noisy_features(self, batch[0]))

    def compute_objectives(
        self, predictions: Tensor, batch: Batch, stage: sb.Stage
    ) -> Tensor:
        """Cross-entropy with the tags."""
        return binary_cross_entropy(predictions, batch[1].to(self.device))


def noisy_features(brain: sb.Brain, wavs: Tensor) -> Tensor:
    """Features, with other stretches dropped at each call."""
    return brain.hparams.noise(brain.hparams.features(wavs.to(brain.device)))


def tones(n_clips: int) -> tuple[Tensor, Tensor]:
    """Stand-in data: half a second of noise with any of three tones."""
    tags = torch.randint(2, (n_clips, 3)).float()
    hertz = torch.tensor([[400], [1500], [4000]])
    waves = torch.sin(2 * torch.pi * hertz * torch.arange(8000) / 16000)
    return tags @ waves + torch.randn(n_clips, 8000), tags


def run(build_brain: Callable[[dict, Any], sb.Brain]) -> None:
    """Trains on 16 labelled and 320 unlabelled clips, and prints accuracy."""
    hparams_file, run_opts, overrides = sb.parse_arguments(sys.argv[1:])
    with open(hparams_file, encoding="utf-8") as file:
        hparams = load_hyperpyyaml(file, overrides)
    labelled = tones(16)
    batches: Any = [(*labelled, tones(16)[0]) for _ in range(20)]
    brain = build_brain(hparams, run_opts)
    epochs = range(hparams["number_of_epochs"])
    brain.fit(epochs, DataLoader(batches, batch_size=None))

    wavs, tags = tones(200)
    said = hparams["student"].cpu()(hparams["features"](wavs)) > 0.5
    print(f"accuracy: {(said == tags).float().mean():.3f}")


def build_brain(hparams: dict, run_opts: Any) -> sb.Brain:
    """The supervised Brain."""
    modules = {"student": hparams["student"]}
    return Tagger(modules, hparams["opt_class"], hparams, run_opts)


if __name__ == "__main__":
    run(build_brain)
