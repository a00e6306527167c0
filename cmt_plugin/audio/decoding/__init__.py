"""The two libraries that decode audio, and the choice between them."""
