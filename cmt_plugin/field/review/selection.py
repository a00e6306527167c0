"""Choosing a page of varied entries from any number of candidates."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from cmt_plugin.field.review.entries import Entry

# What two entries may have in common, such as their class.
Trait = Callable[[Entry], Hashable]
# Stretches whose fingerprints correlate above this are taken for copies.
_COPY = 0.98
_CANDIDATES_PER_ENTRY = 10


class Shortlist:
    """Holds the best candidates so far, and never many more than it needs.

    The n-th entry to share a trait counts for 1/n of its worth, which spreads
    the page over that trait without giving a place to what is worthless.

    Arguments
    ---------
    n_entries : int
        How many will be chosen.
    traits : sequence of callable
        What to spread them over, the narrowest first.
    """

    def __init__(self, n_entries: int, traits: Sequence[Trait]) -> None:
        self.n_entries, self.traits = n_entries, traits
        self.size = _CANDIDATES_PER_ENTRY * n_entries
        self.entries: list[Entry] = []

    def add(self, entries: Iterable[Entry]) -> None:
        """Considers some more candidates."""
        for entry in entries:
            self.entries.append(entry)
            if len(self.entries) == 2 * self.size:
                self.thin()

    def thin(self) -> None:
        """Drops the candidates that have no real chance."""
        priority = np.array([entry.worth for entry in self.entries])
        for trait in self.traits:
            seen: Counter = Counter()
            for index in np.argsort(-priority, kind="stable"):
                seen[value := trait(self.entries[index])] += 1
                priority[index] /= seen[value]
        best = np.argsort(-priority, kind="stable")[: self.size]
        self.entries = [self.entries[index] for index in sorted(best)]

    def choose(
        self, exclusive: Trait, fingerprints: np.ndarray | None = None
    ) -> list[Entry]:
        """Takes the best candidate, lowers those like it, and so on.

        Arguments
        ---------
        exclusive : callable
            Entries that share this trait may not overlap in time.
        fingerprints : numpy.ndarray, optional
            Unit vectors for each of ``entries``, [N, views, D]. Entries are as
            alike as the nearest of their views.

        Returns
        -------
        entries : list of Entry
            In the order in which they were taken.
        """
        worth, start, end = np.reshape(
            [(e.worth, e.start, e.end) for e in self.entries], (-1, 3)
        ).T
        groups = [self._numbered(trait) for trait in self.traits]
        rivals = self._numbered(exclusive)
        uses = np.ones((len(groups), len(worth)))
        likeness, is_open = np.zeros(len(worth)), np.ones(len(worth), bool)
        chosen: list[Entry] = []
        while is_open.any() and len(chosen) < self.n_entries:
            priority = worth * (1 - likeness**2) / uses.prod(0)
            best = int(np.where(is_open, priority, -np.inf).argmax())
            chosen.append(self.entries[best])
            uses += [group == group[best] for group in groups]
            overlaps = (start < end[best]) & (end > start[best])
            is_open &= ~(overlaps & (rivals == rivals[best]))
            if fingerprints is not None:
                alike = np.einsum(
                    "nvd,vd->nv", fingerprints, fingerprints[best]
                )
                likeness = np.maximum(likeness, alike.max(1))
                is_open &= likeness < _COPY
        return chosen

    def _numbered(self, trait: Trait) -> np.ndarray:
        numbers: dict[Hashable, int] = {}
        values = map(trait, self.entries)
        return np.array([numbers.setdefault(v, len(numbers)) for v in values])
