from collections import Counter

from cmt_plugin.data.sampler import BagBatchSampler


def epoch(number, steps_done=0, **process):
    sampler = BagBatchSampler([4, 0, 96], [], [2, 0, 4], 6, seed=3, **process)
    sampler.set_epoch(number, steps_done)
    return list(sampler)


def test_short_streams_cycle_and_every_epoch_draws_fresh_clips():
    batches = [batch for number in (1, 2, 3, 4) for batch in epoch(number)]
    strong = Counter(item for batch in batches for item in batch[:2])
    assert strong == dict.fromkeys(range(4), 12)
    assert sorted(i for batch in batches for i in batch[2:]) == [*range(4, 100)]


def test_an_epoch_can_be_entered_anywhere():
    assert epoch(7, steps_done=4) == epoch(7)[4:]


def test_processes_get_different_clips_from_every_stream():
    ours, theirs = (epoch(1, rank=rank, n_processes=2) for rank in (0, 1))
    assert len(ours) == len(theirs) == 6
    assert all(len({*a, *b}) == 12 for a, b in zip(ours, theirs))
