"""The ``cmt-sed`` command. Heavy imports wait until a command runs."""
