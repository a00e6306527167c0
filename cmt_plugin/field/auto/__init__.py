"""Measuring a corpus, to choose settings that fit it or to warn of misfits."""
