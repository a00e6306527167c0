"""Pretrained encoders, and what joins one to a network."""
