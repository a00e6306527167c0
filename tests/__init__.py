"""Makes the helpers here importable, ahead of a dependency's "tests"."""
