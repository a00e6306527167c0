"""Semi-supervised sound event detection for SpeechBrain."""

import lazy_loader

# The public names are those in __init__.pyi. They load on first use: the losses
# then need torch alone, and `cmt-sed --help` needs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
