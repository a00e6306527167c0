"""A recording's scores over time, and the events that they stand for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmt_plugin.events import Event

THRESHOLD = 0.5


class Scores(NamedTuple):
    """Frame edges in seconds, [T + 1], and each class's scores, [T, K]."""

    timestamps: np.ndarray
    values: np.ndarray

    def events(
        self, classes: Sequence[str], threshold: float = THRESHOLD
    ) -> list[Event]:
        """The stretches above a threshold, with their mean scores.

        Example
        -------
        >>> values = np.array([[0.0], [1.0], [0.75]])
        >>> Scores(np.arange(4.0), values).events(["dog"])
        [Event(onset=1.0, offset=3.0, label='dog', confidence=0.875)]
        """
        return sorted(
            Event(
                float(self.timestamps[first]),
                float(self.timestamps[stop]),
                label,
                float(curve[first:stop].mean()),
            )
            for label, curve in zip(classes, self.values.T)
            for first, stop in true_runs(curve > threshold)
        )

    @classmethod
    def from_events(
        cls, events: Sequence[Event], classes: Sequence[str]
    ) -> "Scores":
        """Scores of 1 during the events, and of 0 elsewhere."""
        edges = np.unique([0.0, 1.0, *(t for e in events for t in e[:2])])
        values = np.zeros((len(edges) - 1, len(classes)), dtype=np.float32)
        column = {label: index for index, label in enumerate(classes)}
        for event in events:
            first, stop = edges.searchsorted(event[:2])
            values[first:stop, column[event.label]] = 1
        return cls(edges, values)


def true_runs(flags: np.ndarray) -> np.ndarray:
    """Each run of true flags as a row of (first, stop)."""
    changes = np.diff(flags, prepend=False, append=False)
    return np.flatnonzero(changes).reshape(-1, 2)
