"""From frame scores to events, metrics and plots."""
