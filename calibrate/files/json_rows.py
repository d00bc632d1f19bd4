"""The rows of JSONL and JSON files, one at a time. Python writes a bare NaN, which streaming libraries refuse."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from pydantic_core import from_json

from calibrate.files import limits, streams
from calibrate.files.records import Place, Row

_ROW_KEYS = {"rows", "data", "records", "results", "samples", "examples", "items", "verdicts", "labels"}
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_OPENS_ROWS = re.compile(r"\[\s*\{")
_scan = json.JSONDecoder().raw_decode


def parse(place: Place, text: str | bytes, advice: str = "") -> Any:
    """Refuses nesting past 200 levels, and halves of surrogate pairs, which no database stores."""
    try:
        return from_json(text)
    except (ValueError, TypeError) as error:
        cause = str(error).replace("line 1 column", "character").replace("recursion limit", "nesting limit of 200")
        raise place.error(None, f"this is not valid JSON ({cause}). {advice or 'Correct it.'}") from None


def from_lines(name: str, text: IO[str]) -> Iterator[Row]:
    for number, line in enumerate(streams.lines(name, text), 1):
        if line and not line.isspace():
            place = Place(name, number)
            row = parse(place, line, "Each line must be one JSON object; name any other JSON file .json.")
            if not isinstance(row, dict):
                raise place.error(None, "each line must be one JSON object, in {braces}.")
            yield place, row


def _by_rows(fields: dict[str, Any]) -> Iterable[dict[str, Any]]:
    """The object is one row, unless it is a whole table by columns, as pandas and `datasets` write one."""
    match fields:
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return (dict(zip(map(str, names), row, strict=False)) for row in rows)
    first, *others = columns = list(fields.values()) or [None]
    if not (others and first and all(isinstance(column, type(first)) for column in others)):
        return [fields]
    if isinstance(first, dict) and all(column.keys() == first.keys() for column in others):
        indexed = len(first) > 3 or all(map(str.isdigit, first))
        return ({name: column[key] for name, column in fields.items()} for key in first) if indexed else [fields]
    even = isinstance(first, list) and all(len(column) == len(first) for column in others)
    if even and not all(isinstance(column[0], dict) for column in columns):
        return (dict(zip(fields, cells, strict=True)) for cells in zip(*columns, strict=True))
    return [fields]


class Document:
    """An array of rows, an object that holds such arrays, or one row. `head` gathers what stands beside the rows."""

    def __init__(self, name: str, text: IO[str]) -> None:
        self.name, self.text = name, text
        self.head: dict[str, Any] = {}
        self.buffer, self.at, self.line = "", 0, 1

    def __iter__(self) -> Iterator[Row]:
        while mark := self._peek():
            if mark == "[":
                yield from self._array()
            elif (yield from self._object(top=True)) == "enough":
                return

    @property
    def _place(self) -> Place:
        return Place(self.name, self.line)

    def _more(self) -> bool:
        piece = self.text.read(max(limits.MB, len(self.buffer) - self.at))
        self.buffer, self.at = self.buffer[self.at :] + piece, 0
        return bool(piece)

    def _advance(self, end: int) -> None:
        self.line += self.buffer.count("\n", self.at, end)
        self.at = end

    def _peek(self) -> str:
        """The next character that is not a space, with enough after it in the buffer to tell what it opens."""
        while True:
            if space := _SPACE.match(self.buffer, self.at):
                self._advance(space.end())
            if len(self.buffer) - self.at > 4096 or not self._more():
                return self.buffer[self.at : self.at + 1]

    def _take(self, marks: str) -> str:
        mark = self._peek()
        if not mark or mark not in marks:
            cause = f"expected {' or '.join(marks)}" if mark else "the file ends too soon"
            raise self._place.error(None, f"this is not valid JSON ({cause}). Correct it, or export it again.")
        self.at += 1
        return mark

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                end = _scan(self.buffer, self.at)[1]
                break
            except (ValueError, RecursionError) as error:
                if len(self.buffer) - self.at > limits.ROW:
                    raise streams.too_long(self._place) from None
                cut = isinstance(error, json.JSONDecodeError) and (
                    error.msg.startswith("Unterminated") or len(self.buffer) - error.pos < 20
                )
                if not cut or not self._more():
                    end = len(self.buffer)
                    break
        value = parse(self._place, self.buffer[self.at : end])
        self._advance(end)
        return value

    def _each(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self._peek() == closing:
            self.at += 1
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def _array(self) -> Iterator[Row]:
        for _ in self._each("[", "]"):
            self._peek()
            place, row = self._place, self._value()
            if not isinstance(row, dict):
                raise place.error(None, "each row must be one JSON object, in {braces}.")
            yield place, row

    def _object(self, *, top: bool) -> Any:
        """Returns "enough" after Inspect's or promptfoo's rows: what follows them repeats them, and can be huge."""
        place, fields, had_rows, held = self._place, dict[str, Any](), False, 0
        for _ in self._each("{", "}"):
            if not isinstance(key := self._value(), str):
                raise self._place.error(None, "this is not valid JSON (a key must be in quotes). Correct it.")
            self._take(":")
            mark = self._peek()
            if key in _ROW_KEYS and _OPENS_ROWS.match(self.buffer, self.at) and "prompt" not in fields:
                self.head, had_rows = self.head | fields, True
                yield from self._array()
                if not top or "eval" in fields:
                    return "enough"
            elif top and key == "results" and mark == "{" and "eval" not in fields:
                if (inner := (yield from self._object(top=False))) == "enough":
                    return inner
                fields[key] = inner
            else:
                fields[key] = self._value()
            if (held := held + 1) > limits.COLUMNS:
                raise place.error(None, f"an object may have {limits.COLUMNS:,} keys. Save the rows as an array.")
        if top and not had_rows:
            yield from ((place, row) for row in _by_rows(fields))
        return fields
