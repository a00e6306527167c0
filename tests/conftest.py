import logging

import pytest

from tests import runs
from tests.corpora import write_own_corpus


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


@pytest.fixture(scope="session")
def own(tmp_path_factory):
    """The data flags for a corpus at a path that YAML would misread."""
    return write_own_corpus(tmp_path_factory.mktemp("own") / "a=b #1: <c> 2-1")


@pytest.fixture(scope="session")
def finished(own, tmp_path_factory):
    """The folder of a run that has learnt something. Tests only read it."""
    output = tmp_path_factory.mktemp("finished")
    runs.run(output, **own, min_steps_per_epoch=150, lr=0.03, dropout=0)
    return output
