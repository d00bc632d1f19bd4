"""A workbook's merged cells, which its reader gives as one filled cell above empty ones."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from calibrate.files import limits, streams
from calibrate.files.records import Place

_RANGE = re.compile(rb"""<(?:\w{1,20}:)?mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_SHEET = re.compile(rb"""<(?:\w{1,20}:)?sheet\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*?\w:id=["']([^"'<]*)""")
_RELATION = re.compile(rb"<(?:\w{1,20}:)?Relationship\s[^<>]*")
_ATTRIBUTE = re.compile(rb"""\s(Id|Target)=["']([^"']*)""")


class Merge(NamedTuple):
    """Rows count from 1, and the column from 0."""

    first: int
    last: int
    column: int


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters[:8].upper())))


def find(xml: bytes) -> set[Merge]:
    """Those that span rows, in a piece of a sheet."""
    found = _RANGE.findall(xml) if b"mergeCell" in xml else ()
    return {Merge(int(first), int(last), column_number(at) - 1) for at, first, last in found if first != last}


def members(name: str, book: streams.Archive) -> list[str]:
    """Where in the archive each sheet is, in the workbook's order."""

    def read(member: str) -> bytes:
        return b"".join(streams.pieces(name, book, member)) if member in book.namelist() else b""

    relations = (dict(_ATTRIBUTE.findall(tag)) for tag in _RELATION.findall(read("xl/_rels/workbook.xml.rels")))
    targets = {each.get(b"Id"): each.get(b"Target", b"").decode(errors="replace") for each in relations}
    paths = (targets.get(key, "") for key in _SHEET.findall(read("xl/workbook.xml")))
    return [f"xl/{path.removeprefix('/').removeprefix('xl/')}" for path in paths]


def filled(
    rows: Iterable[tuple[Place, list[str]]], merges: Iterable[Merge], left: int
) -> Iterator[tuple[Place, list[str]]]:
    """Repeats each merged cell in the rows that it spans. `left` is the sheet's column at which the rows start."""
    starting = defaultdict(list)
    for merge in sorted(merges):
        starting[merge.first].append((merge.column - left, merge.last))
    spans: dict[int, tuple[int, str]] = {}
    size = 0
    for place, cells in rows:
        spans = {at: span for at, span in spans.items() if span[0] >= place.line}
        for at, (_, text) in spans.items() if any(cells) else ():
            cells[at] = text
            size += len(text)
        if size > limits.WORKBOOK:
            raise place.error(
                None, f"merged cells may repeat {limits.spelled(limits.WORKBOOK)} of text. Split the sheet."
            )
        spans |= {at: (last, cells[at]) for at, last in starting.get(place.line, ()) if 0 <= at < len(cells)}
        yield place, cells
