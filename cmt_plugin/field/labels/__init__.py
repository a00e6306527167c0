"""Label files: a module for each format, and one way in, ``reading``."""
