"""Parts such as users write, sound and broken."""

import torch
from torch import nn

from cmt_plugin import Prediction


class Frames(nn.Module):
    """Takes no keywords and no lengths, and gives frames alone."""

    pooling = 2

    def __init__(self, n_classes):
        super().__init__()
        self.linear = nn.LazyLinear(n_classes)

    def logits(self, x):
        return self.linear(torch.avg_pool1d(x.mT, self.pooling).mT)

    def forward(self, x):
        return self.logits(x).sigmoid()


class Pair(Frames):
    def forward(self, x, lengths):
        frame = super().forward(x)
        return frame, frame.mean(1)


class Fine(Frames):
    pooling = 1


class WithModule(Frames):
    def __init__(self, n_classes, first, label="(1, 2)", size=(1, 2)):
        super().__init__(n_classes)
        assert (label, size) == ("(a)", (3, 4)) or size == (1, 2)
        self.first = first

    def forward(self, x):
        return super().forward(self.first(x))


class OnWaveform(Frames):
    def forward(self, wavs):
        return super().forward(wavs.unfold(1, 256, 256))


class OnSeveral(Frames):
    def forward(self, inputs):
        return super().forward(torch.cat([inputs.get("a"), inputs.get("b")], 2))


class Fused(nn.Module):
    def __init__(self, n_classes, embedding_size, with_features):
        super().__init__()
        self.linear = nn.Linear(embedding_size, n_classes)

    def forward(self, features, lengths, embeddings):
        return self.linear(embeddings).sigmoid()


class Logits(Frames):
    def forward(self, x):
        return Prediction(frame=self.logits(x))


class Swapped(Frames):
    def forward(self, x):
        return super().forward(x).mT


class ClipsOnly(Frames):
    def forward(self, x):
        return super().forward(x).mean(1)


class Forgetful(Frames):
    """Has state that no state dict holds."""

    def __init__(self, n_classes):
        super().__init__(n_classes)
        self.gain = torch.rand(16)

    def forward(self, x):
        return super().forward(x * self.gain)


class Signed(nn.Module):
    def forward(self, wavs):
        return wavs.unfold(1, 256, 256)[..., :16] * 100


class Roll(nn.Module):
    def forward(self, x):
        return x.roll(x.shape[1] // 3, 1)


class Envelope(nn.Module):
    """An encoder: the level of each 20 ms at 16 kHz, through a linear layer."""

    sample_rate = 16_000

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(161, 6)
        self.dropout = nn.Dropout(0.5)

    def forward(self, wavs):
        spectrum = torch.fft.rfft(wavs.unfold(1, 320, 320)).abs()
        return self.dropout(self.linear(spectrum))


class Offset(nn.Module):
    """A loss term with a weight of its own, whose best value is 1."""

    def __init__(self):
        super().__init__()
        self.value = nn.Parameter(torch.zeros(()))

    def forward(self, outputs):
        return (self.value - 1).square()
