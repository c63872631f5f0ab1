"""Damages a file in the ways that editors, transfers and slips of the hand do."""

import re

_TOKEN = re.compile(rb"[A-Za-z_]+|[0-9.]+|\s+|.", re.S)
ODD_TOKENS = [
    *b'0 -1 0.5 1e999 1e-999 nan inf 4294967296 null true [] {} () "" ( ) " , ; : @ #'.split(),
    *[b"", b"\n", b"\r", b"\0", b"\xff", "²".encode(), "٣".encode(), b"9" * 30, b"9" * 5000],
]


def mutated(content, random):
    tokens = _TOKEN.findall(content) or [b""]
    for _ in range(random.choice([1, 1, 2, 3])):
        at = random.randrange(len(tokens))
        kind = random.random()
        if kind < 0.1:
            tokens = tokens[: at + 1]
        elif kind < 0.2:
            tokens[at] += b"".join(tokens[at : at + random.randrange(20)])
        elif kind < 0.35 and tokens[at]:
            tokens[at] = random.randbytes(1) + tokens[at][1:]
        elif kind < 0.65:
            tokens[at] = random.choice(ODD_TOKENS)
        else:  # a word for a word, or a number for a number, mostly keeps the syntax
            alike = [each for each in tokens if _kind(each) == _kind(tokens[at])]
            tokens[at] = random.choice(alike)
    return b"".join(tokens)


def _kind(token):
    return token[:1].isalpha(), token[:1].isdigit()
