"""Runs cmt-sed as ``-m cmt_plugin.cli``, which ``torchrun`` needs."""

from cmt_plugin.cli.main import main

if __name__ == "__main__":
    main()
