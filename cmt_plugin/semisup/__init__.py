"""The semi-supervised method, for any task with probabilities as outputs."""
