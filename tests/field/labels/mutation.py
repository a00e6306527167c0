"""Random damage to a label file."""

import re

PIECES = [
    *(bytes([byte]) for byte in b"\t\n\r ,;:\"'\\/[]{}.-0\xff\0"),
    *b"1e999 -1 nan NA null true [] {} 0:01 1,500 UNK POS <NA>".split(),
    *(b"filename", b"onset", b"Begin Time (s)", b'["a"]', b"9" * 400),
    "²٣".encode(),
]


def mutated(content, rng):
    """Replaces, repeats, moves or drops a few words and separators."""
    parts = re.split(rb"([\t\n,: \"])", content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        first = rng.randrange(len(parts) + 1)
        stop = first + rng.choice([0, 1, 1, 1, 2, 8, 40])
        start = rng.randrange(len(parts) + 1)
        copied = parts[start : start + rng.choice([1, 1, 3, 20])]
        parts[first:stop] = rng.choice([[rng.choice(PIECES)], copied, []])
    return b"".join(parts)
