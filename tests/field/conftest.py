import pytest

from cmt_plugin.data.audio_cache import AudioCache
from cmt_plugin.data.history import ClipHistory
from cmt_plugin.data.preparation import load_corpus, split_corpus
from cmt_plugin.field.corpus.decoding_cache import DecodingCache
from cmt_plugin.field.corpus.reading import read_corpus, with_plain_audio
from cmt_plugin.field.settings import OWN_SETTINGS

SETTINGS = dict.fromkeys([*OWN_SETTINGS, "manifest_folder", "data_folder"]) | {
    "demo": False,
    "strong_real": False,
    "test_set": "dev",
    "sample_rate": 16000,
}


@pytest.fixture
def prepared(tmp_path):
    """Takes users' files to manifests, and those to the recipe's corpus."""

    def run(history=None, valid_share=0.1, seed=0, **flags):
        settings, history = SETTINGS | flags, history or ClipHistory()
        cache = DecodingCache(tmp_path / "cache", settings["channel"])
        corpus = read_corpus(settings, cache, history)
        with_plain_audio(corpus, cache, settings["sample_rate"])
        corpus.save(tmp_path / "prepared")
        corpus = load_corpus(tmp_path / "prepared", AudioCache(cache.folder))
        split_corpus(corpus, history, valid_share, seed, 10.0)
        return corpus

    return run
