"""Reads the manual's pages as far as the checks here need."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(r"( *)(`{3,})([^`]*)")


@dataclass
class Line:
    number: int
    text: str
    language: str | None  # of the code block that it is in; None outside one
    block: int = 0  # the number of the line that opened that block


def read_lines(page: Path) -> Iterator[Line]:
    """Every line but the fences. A block's lines lose the indentation of its fence."""
    opening, opened_at = None, 0
    for number, text in enumerate(page.read_text("utf-8").split("\n"), 1):
        fence = FENCE.fullmatch(text)
        if not opening and fence:
            opening, opened_at = fence, number
        elif not opening:
            yield Line(number, text, None)
        elif fence and fence[2] == opening[2] and not fence[3].strip():
            opening = None
        else:
            yield Line(number, text.removeprefix(opening[1]), opening[3].strip(), opened_at)
    if opening:
        raise SystemExit(f"{page}:{opened_at}: this code block never ends")
