import logging
from contextlib import suppress
from functools import cache
from unittest import mock

import pytest
from speechbrain.utils import logger as sb_logger

import train
from tests import runs
from tests.corpora import write_own_corpus
from tests.encoder_sources import small_pretrained_sed, sources  # noqa: F401


@pytest.fixture(autouse=True)
def logging_as_it_was():
    """The recipe's handlers would outlive the streams that pytest captures."""
    yield
    for name in "", "cmt_plugin", "speechbrain.utils.train_logger":
        logger = logging.getLogger(name)
        logger.propagate = True
        for handler in logger.handlers[:]:
            if not type(handler).__module__.startswith("_pytest"):
                logger.removeHandler(handler)


@pytest.fixture(scope="session", autouse=True)
def environment_described_once():
    """SpeechBrain would run pip again for the env.log of every run."""
    name = "get_environment_description"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sb_logger, name, cache(getattr(sb_logger, name)))
        yield


@pytest.fixture(scope="session")
def own(tmp_path_factory):
    """The data flags for a corpus at a path that YAML would misread."""
    return write_own_corpus(tmp_path_factory.mktemp("own") / "a=b #1: <c> 2-1")


@pytest.fixture(scope="session")
def finished(own, tmp_path_factory):
    """The folder of a run that has learnt something. Tests only read it."""
    output = tmp_path_factory.mktemp("finished")
    runs.run(
        output, **own, whole=True, min_steps_per_epoch=150, lr=0.03, dropout=0
    )
    return output


@pytest.fixture
def build_brain(own, tmp_path):
    """Builds the Brain that the recipe would fit, with no encoder cache."""

    def build(**settings):
        output = tmp_path / f"brain{len(list(tmp_path.iterdir()))}"
        stop = mock.patch.object(
            train.SEDBrain, "fit", autospec=True, side_effect=InterruptedError
        )
        with stop as fit, suppress(InterruptedError):
            runs.run(output, **own | settings, cache_encoder=False)
        brain, _, train_set, _ = fit.call_args.args
        brain.train_set = train_set
        return brain

    return build
