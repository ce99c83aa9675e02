"""quern's messages, as base/wire.h and worker/protocol.h lay them out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# Of qn_message_kind
FILE, READY, ALIVE, PRINTED, RETURNED, CRASHED, GOODBYE = 1, 5, 6, 7, 8, 9, 10
NO_RECORD = 2**64 - 1


def encode(*fields: int | bytes) -> bytes:
    out = bytearray()
    for field in fields:
        number = field if isinstance(field, int) else len(field)
        while number >= 128:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
        if isinstance(field, bytes):
            out += field
    return bytes(out)


def triples(numbers: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    return zip(numbers[::3], numbers[1::3], numbers[2::3])  # noqa: B905, for Python 3.9


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def number(self) -> int:
        number = shift = 0
        while True:
            byte = self._data[self._at]
            self._at += 1
            number |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return number

    def blob(self) -> bytes:
        size = self.number()
        self._at += size
        return self._data[self._at - size : self._at]

    def text(self) -> str:
        return os.fsdecode(self.blob()[:-1])

    def texts(self) -> list[str]:
        return [self.text() for _ in range(self.number())]


class Message(NamedTuple):
    """What the pool needs of a worker's message."""

    kind: int
    text: str = ""
    data: bytes = b""
    own_fault: int = 0
    extent: int = 0
    record_offset: int = NO_RECORD


def _parse(body: bytes) -> Message:
    reader = Reader(body)
    kind, _, _, _, _, extent, _, own_fault, _, offset = (reader.number() for _ in range(10))
    return Message(kind, reader.text(), reader.blob(), own_fault, extent, offset)


def _unescape(line: bytes) -> bytes:
    return re.sub(rb"\\(.)", lambda found: found[1].replace(b"n", b"\n"), line[:-1], flags=re.S)


def take_file(line: bytes, folder: str) -> dict[str, bytes]:
    """A long message is in a file that its line names. Removes that, and returns it by name."""
    message = _parse(_unescape(line))
    if message.kind != FILE:
        return {}
    name = f"message-{message.data[::-1].hex()}"
    with open(os.path.join(folder, name), "rb") as file:
        os.remove(file.name)
        return {name: file.read()}


def decode(line: bytes, folder: str) -> Message:
    return _parse(next(iter(take_file(line, folder).values()), _unescape(line)))
