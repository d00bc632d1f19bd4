"""Writing gold labels, a piece at a time."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from annotations import db
from annotations.errors import InputError, quoted
from calibrate.gold import Gold

_ROWS_A_PIECE = 200
_FORMULA = re.compile(r"'*[\s]*[=+\-@]|'*[\t\r]")


def _jsonl(gold: Gold) -> Iterator[bytes]:
    return map(msgspec.json.Encoder().encode_lines, db.chunks(gold, _ROWS_A_PIECE))


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe in front."""
    if isinstance(value, list | dict):
        return msgspec.json.encode(value).decode()
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _csv_lines(rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue().encode()


def _csv(gold: Gold) -> Iterator[bytes]:
    columns = gold.columns
    # Without the byte-order mark, Excel garbles everything outside ASCII.
    yield "\N{BYTE ORDER MARK}".encode() + _csv_lines([columns])
    for rows in db.chunks(gold, _ROWS_A_PIECE):
        yield _csv_lines([[row.get(column) for column in columns] for row in rows])


class Format(NamedTuple):
    write: Callable[[Gold], Iterator[bytes]]
    media_type: str
    suffix: str


FORMATS = {
    "jsonl": Format(_jsonl, "application/x-ndjson", "jsonl"),
    "csv": Format(_csv, "text/csv; charset=utf-8", "csv"),
}


def find(name: str) -> Format:
    if name.lower() not in FORMATS:
        raise InputError(f"{quoted(name)} is not an export format. Use {', '.join(FORMATS)}.")
    return FORMATS[name.lower()]


def download(gold: Gold, name: str) -> StreamingHttpResponse:
    chosen = find(name)
    disposition = content_disposition_header(True, f"{gold.project.slug}-gold.{chosen.suffix}")
    return StreamingHttpResponse(
        chosen.write(gold), content_type=chosen.media_type, headers={"Content-Disposition": disposition or ""}
    )


def unescaped(cell: str) -> str:
    """The text that a cell of an exported CSV stands for."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
