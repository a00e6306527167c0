"""The median filter of equation 4, as a running count."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class BinaryMedianFilter(nn.Module):
    """Median-filters binary signals along time, with a length per class.

    A binary window's median is its majority, and two prefix sums count any
    window, so the cost does not depend on the length. Each clip is reflected
    at its own end, as ``scipy.ndimage.median_filter`` would reflect it.

    Arguments
    ---------
    median_frames : int or sequence of int
        One odd length, or one for each class.

    Example
    -------
    >>> active = torch.tensor([1, 1, 0, 1, 0, 0, 1, 0]).view(1, 8, 1).bool()
    >>> BinaryMedianFilter(3)(active, torch.tensor([8])).flatten().int()
    tensor([1, 1, 1, 0, 0, 0, 0, 0], dtype=torch.int32)
    """

    reach: Tensor

    def __init__(self, median_frames: int | Sequence[int]) -> None:
        super().__init__()
        lengths = torch.as_tensor(median_frames)
        if lengths.dim() > 1 or not all(
            isinstance(length, int) and length % 2 and length > 0
            for length in lengths.flatten().tolist()
        ):
            raise ValueError(
                "median_frames must be a positive odd integer, or one for "
                f"each class, not {median_frames}."
            )
        self.register_buffer("reach", lengths.long() // 2, persistent=False)

    def forward(self, active: Tensor, n_real: Tensor) -> Tensor:
        """Filters [B, T, K] booleans whose clips have [B] real frames."""
        _, n_frames, n_classes = active.shape
        if self.reach.dim() and len(self.reach) != n_classes:
            raise ValueError(
                f"median_frames has {len(self.reach)} lengths, but the frame "
                f"output {list(active.shape)}, read as [batch, frames, "
                f"classes], has {n_classes} classes."
            )
        reach = self.reach.to(active.device).expand(n_classes)
        frames = torch.arange(n_frames, device=active.device)[:, None]
        end = n_real.clamp(min=1).view(-1, 1, 1)
        prefix = nn.functional.pad(active.cumsum(1), (0, 0, 1, 0))
        total = prefix.gather(1, end.expand(-1, 1, n_classes))

        def count_before(position: Tensor) -> Tensor:
            """Active frames of the reflected signal, from 0 to a position."""
            # That signal repeats every 2 * end frames, mirrored about each
            # multiple, so count to the nearest one and go on or back from it.
            period = (position + end) // (2 * end)
            beyond = position - 2 * end * period
            partial = prefix.gather(1, beyond.abs())
            return 2 * total * period + beyond.sign() * partial

        votes = count_before(frames + reach + 1) - count_before(frames - reach)
        return (votes > reach) & (frames < n_real.view(-1, 1, 1))
