"""A training run: its arguments, Brain, checkpoints and results."""
