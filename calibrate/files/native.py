"""Our own schema: rows of items, verdicts or labels, told apart by their columns."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

from pydantic_core import from_json

from annotations.errors import quoted
from annotations.texts import Text, Texts, as_text, is_chat
from calibrate.files import records
from calibrate.files.records import ItemRecord, LabelRecord, Omission, Place, Record, VerdictRecord
from calibrate.files.tables import Row

T = TypeVar("T")

_PAIR_FIELDS = ("response_a", "response_b", "model_a", "model_b")
FIELDS = {
    "item": {"id", "prompt", "response", "model", "context", "reference", "category", "group", *_PAIR_FIELDS},
    "verdict": {"item_id", "judge", "verdict", "criterion", "order", "sample", "rationale", "cost_usd"}
    | {"score_a", "score_b", "probabilities"},
    "label": {"item_id", "annotator", "label", "criterion", "seconds"},
}
_ALL_FIELDS = set().union(*FIELDS.values())
_SHAPES = (
    "Items need id, prompt, and response (or response_a and response_b); verdicts need item_id, judge and verdict; "
    "labels need item_id, annotator and label."
)


def field_name(column: str) -> str:
    return re.sub(r"[\s-]+", "_", column.strip().lower())


def is_field(column: str) -> bool:
    return field_name(column) in _ALL_FIELDS


class _Cells:
    """A row's cells by field name, with errors that name the place."""

    def __init__(self, place: Place, row: dict[str, Any], columns: dict[str, str], textual: bool) -> None:
        self.place, self.row, self.columns, self.textual = place, row, columns, textual

    def read(self, field: str, reader: Callable[[Any], T]) -> T:
        try:
            return reader(self.row[self.columns[field]] if field in self.columns else None)
        except ValueError as error:
            raise self.place.error(self.columns.get(field, field), str(error)) from None

    def required(self, field: str) -> str:
        if text := self.read(field, records.name):
            return text
        raise self.place.error(field, f"this is missing. {_SHAPES}")

    def nested(self, field: str, fits: Callable[[Any], bool]) -> Any:
        """A table cannot nest, so there a cell may spell out in JSON the list or object that the field takes."""
        cell = self.row.get(self.columns.get(field, ""))
        if self.textual and isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
            try:
                return parsed if fits(parsed := from_json(cell)) else cell
            except ValueError:
                pass
        return cell

    def text(self, field: str) -> Text:
        cell = self.nested(field, is_chat)
        return cell if is_chat(cell) else _plain(cell)


def _plain(cell: Any) -> str:
    return "" if cell is None or cell != cell else as_text(cell)


def read(rows: Iterable[Row], *, textual: bool) -> Iterator[Record]:
    """`textual` says that the file's cells can only be text."""
    for place, row in rows:
        try:
            kind, columns, others = _layout(tuple(row))
        except ValueError as error:
            raise place.error(None, str(error)) from None
        cells = _Cells(place, row, columns, textual)
        if kind == "item":
            yield _item(cells, {column: row[column] for column in others if not records.is_blank(row[column])})
            continue
        yield _verdict(cells) if kind == "verdict" else _label(cells)
        for column in others:
            yield Omission(f"cells in {quoted(column)}, which is not a column of {kind}s")


@lru_cache(256)
def _layout(header: tuple[str, ...]) -> tuple[str, dict[str, str], list[str]]:
    """The row's kind, the column that holds each of its fields, and its other columns."""
    names = [field_name(column) for column in header]
    if {"item_id", "judge"} <= set(names) and not {"annotator", "label"} <= set(names):
        kind = "verdict"
    elif {"item_id", "label"} <= set(names) and not {"judge", "verdict"} <= set(names):
        kind = "label"
    elif {"id", "prompt"} <= set(names):
        kind = "item"
    else:
        found = ", ".join(quoted(column, 30) for column in header[:12])
        raise ValueError(f"the columns ({found}) are not those of one kind of file. {_SHAPES}")
    if repeated := [name for name in FIELDS[kind] if names.count(name) > 1]:
        raise ValueError(f"two columns both mean {repeated[0]}. Remove one.")
    columns = {name: column for name, column in zip(names, header, strict=True) if name in FIELDS[kind]}
    return kind, columns, [column for column in header if column not in columns.values()]


def _item(cells: _Cells, extra: dict[str, Any]) -> ItemRecord:
    pair = {"response_a", "response_b"} <= cells.columns.keys()
    if pair == ("response" in cells.columns):
        raise cells.place.error(None, "an item needs either response, or both response_a and response_b.")
    context = cells.nested("context", lambda parsed: isinstance(parsed, list))
    texts = Texts(
        prompt=cells.text("prompt"),
        responses=[cells.text(field) for field in (("response_a", "response_b") if pair else ("response",))],
        context=[as_text(passage) for passage in context] if isinstance(context, list) else _plain(context),
        reference=cells.read("reference", _plain),
        group=cells.read("group", _plain).strip(),
        extra=extra,
    )
    models = cells.read("model_a" if pair else "model", records.name), cells.read("model_b", records.name)
    return ItemRecord(cells.place, cells.required("id"), texts, models, cells.read("category", records.name))


def _verdict(cells: _Cells) -> VerdictRecord:
    if "verdict" not in cells.columns:
        raise cells.place.error("verdict", "this is missing. For a reply that could not be parsed, make it null.")
    record = VerdictRecord(
        cells.place, cells.required("item_id"), cells.required("judge"), cells.read("verdict", records.value)
    )
    for field in cells.columns.keys() & _VERDICT_OPTIONS.keys():
        setattr(record, field, cells.read(field, _VERDICT_OPTIONS[field]))
    return record


def _label(cells: _Cells) -> LabelRecord | Omission:
    value = cells.read("label", records.value)
    if value is None:
        return Omission("rows with an empty label")
    criterion, seconds = cells.read("criterion", _criterion), cells.read("seconds", records.amount)
    return LabelRecord(cells.place, cells.required("item_id"), cells.required("annotator"), value, criterion, seconds)


def _criterion(cell: Any) -> str:
    return records.name(cell) or records.DEFAULT_CRITERION


def _order(cell: Any) -> str:
    order = records.name(cell).lower()
    if order not in ("", "ab", "ba"):
        raise ValueError(f"{quoted(cell)} is not an order. Use ab if response a was shown first, and ba if b was.")
    return order


def _sample(cell: Any) -> int:
    sample = records.amount(cell) or 0.0
    if not sample.is_integer():
        raise ValueError(f"{quoted(cell)} is not a whole number. Number the samples 0, 1, 2 and so on.")
    return int(sample)


def _probabilities(cell: Any) -> dict[str, float] | None:
    if records.is_blank(cell):
        return None
    try:
        given = from_json(cell) if isinstance(cell, str) else cell
    except ValueError:
        given = None
    if not isinstance(given, dict):
        raise ValueError('give each value\'s probability as a JSON object, such as {"pass": 0.8, "fail": 0.2}.')
    chances: dict[str, float] = {}
    for key, entry in given.items():
        chance, spelled = records.number(entry) or 0.0, records.value(key) or ""
        if not 0 <= chance <= 1.001:
            raise ValueError(f"{chance:g} is not a probability from 0 to 1. For a log-probability, give its exp().")
        chances[spelled] = chances.get(spelled, 0) + chance
    return chances or None


_VERDICT_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "criterion": _criterion,
    "order": _order,
    "sample": _sample,
    "score_a": records.number,
    "score_b": records.number,
    "probabilities": _probabilities,
    "rationale": _plain,
    "cost_usd": records.amount,
}
