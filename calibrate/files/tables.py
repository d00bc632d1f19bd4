"""Files of rows: JSONL and CSV. What a row means is decided elsewhere."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from pydantic_core import from_json

from annotations.errors import InputError, quoted
from calibrate.files.records import Place

Row = tuple[Place, dict[str, Any]]
MAX_ROW = 16 * 2**20
"""Characters in one line or cell."""
_HEADER_WITHIN = 30

csv.field_size_limit(MAX_ROW)


def _lines(name: str, stream: BinaryIO) -> Iterator[str]:
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    try:
        for number, line in enumerate(iter(lambda: text.readline(MAX_ROW + 1), ""), 1):
            if len(line) > MAX_ROW:
                raise Place(name, number).error(None, f"a line may hold {MAX_ROW:,} characters. Shorten this one.")
            yield line
    except UnicodeDecodeError:
        raise InputError(f'{name} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").') from None


def json_lines(name: str, stream: BinaryIO) -> Iterator[Row]:
    for number, line in enumerate(_lines(name, stream), 1):
        if line.isspace():
            continue
        place = Place(name, number)
        try:
            row = from_json(line)
        except ValueError as error:
            cause = str(error).replace("line 1 column", "character")
            raise place.error(None, f"this is not valid JSON ({cause}). Each line must be one JSON object.") from None
        if not isinstance(row, dict):
            raise place.error(None, "each line must be one JSON object, in {braces}.")
        yield place, row


def delimited(name: str, stream: BinaryIO, known: Callable[[str], bool]) -> Iterator[Row]:
    """Every cell stays text. The header and the separator are those that give the most `known` column names."""
    lines = _lines(name, stream)
    head = list(islice(lines, _HEADER_WITHIN))
    if not any(line.strip() for line in head):
        return
    above, separator = _find_header(head, known)
    reader = csv.reader(chain(head[above:], lines), delimiter=separator, strict=True)
    place = Place(name, above + 1)
    try:
        header = [cell.strip() for cell in next(reader)]
        if repeated := [column for column in header if column and header.count(column) > 1]:
            raise place.error(None, f"two columns are called {quoted(repeated[0])}. Rename one.")
        place = Place(name, above + reader.line_num + 1)
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield place, _named(place, header, cells, separator)
            place = Place(name, above + reader.line_num + 1)
    except csv.Error as error:
        raise place.error(None, f'the quoting is broken ({error}). Inside a quoted cell, write " as "".') from None


def _find_header(head: Iterable[str], known: Callable[[str], bool]) -> tuple[int, str]:
    best, found = 0, (0, ",")
    for above, line in enumerate(head):
        for separator in ",;\t|":
            score = len({cell for cell in line[:20_000].split(separator) if known(cell.strip().strip('"'))})
            if score > best:
                best, found = score, (above, separator)
        if best >= 3:
            break
    return found


def _named(place: Place, header: list[str], cells: list[str], separator: str) -> dict[str, Any]:
    if len(cells) < len(header) - header.count("") or any(cell.strip() for cell in cells[len(header) :]):
        raise place.error(
            None,
            f"this row has {len(cells)} cells and the header has {len(header)}. "
            f"Put quotes around any text that holds {separator!r} or a line break.",
        )
    return {column: cell for column, cell in zip(header, cells, strict=False) if column}
