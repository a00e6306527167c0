"""Noticing that training waits for its batches."""

import logging
from collections.abc import Iterator
from time import perf_counter
from typing import TypeVar

from cmt_plugin.semisup.processes import process_rank

logger = logging.getLogger(__name__)

Batch = TypeVar("Batch")
_NOTABLE_SHARE = 0.25
_NOTABLE_SECONDS = 1.0
# A long epoch is judged as it goes.
_BATCHES_PER_CHECK = 200


class WaitingWatch:
    """Logs the share of the time that goes to waiting, and warns once."""

    def __init__(self) -> None:
        self.has_warned = False

    def timed(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Passes on an epoch's batches, and times how long each takes to come.

        Arguments
        ---------
        batches : iterator
            The batches. The first is not timed, since workers start with it.

        Yields
        ------
        batch
            The next one.
        """
        waited = start = asked = 0.0
        for number, batch in enumerate(batches):
            arrived = perf_counter()
            if number == 0:
                start = arrived
            else:
                waited += arrived - asked
                if number % _BATCHES_PER_CHECK == 0:
                    self._judge(waited, arrived - start)
            yield batch
            asked = perf_counter()
        self._judge(waited, asked - start)

    def _judge(self, waited: float, elapsed: float) -> None:
        if elapsed <= 0 or process_rank() != 0:
            return
        share = waited / elapsed
        is_notable = share >= _NOTABLE_SHARE and waited >= _NOTABLE_SECONDS
        if is_notable and not self.has_warned:
            self.has_warned = True
            logger.warning(
                f"Warning: training is waiting for data {share:.0%} of the "
                "time. Raise --num_workers, or give --cache_audio True with a "
                "--cache_folder on a fast local disk."
            )
        else:
            logger.debug(f"Loading batches took {share:.0%} of the time.")
