"""A module of the user's, which must travel with loop.py."""

import hashlib


def pairs(line):
    yield line[:8] + hashlib.md5(ascii(line).encode()).hexdigest(), 1
