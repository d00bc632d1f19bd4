"""Rows as items, verdicts and labels: our own schema, and any table that a mapping makes into it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from annotations.errors import quoted
from annotations.scales import MAX_VALUES, PAIR, PASS_FAIL
from annotations.texts import Text, Texts, as_text, is_chat
from calibrate.files import escaping, layouts, mapping, records
from calibrate.files.layouts import Layout, Opinion
from calibrate.files.mapping import Entry
from calibrate.files.records import (
    DEFAULT_CRITERION,
    ItemRecord,
    LabelRecord,
    Note,
    Omission,
    Place,
    Record,
    Row,
    VerdictRecord,
)
from calibrate.files.scales import PAIR_WORDS

T = TypeVar("T")
_LAYOUTS_KEPT = 256
_FOOTER = re.compile(r"\s*(grand |overall )?(average|avg|mean|median|totals?|sum|pass rate)( score)?\W*", re.IGNORECASE)
_NO_ERROR = {"", "0", "0.0", "false", "no", "n", "none", "null", "nan", "na", "n/a", "-", "[]", "{}"}


def read(rows: Iterable[Row], *, textual: bool, entries: Sequence[Entry] = ()) -> Iterator[Record]:
    """`textual` says that cells may spell lists in JSON."""
    return Reader(textual, entries).read(rows)


def _plain(cell: Any) -> str:
    return str(cell) if type(cell) in (str, int) else "" if cell is None or cell != cell else as_text(cell)


class Reader:
    def __init__(self, textual: bool, entries: Sequence[Entry], *, formulas: bool = False) -> None:
        """`formulas` says that the file is one in which a gold export would have escaped them."""
        self.textual, self.entries, self.formulas = textual, tuple(entries), formulas
        self.used: dict[Entry, None] = {}
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._batch: Any = None
        self._origin = ("", "")
        self._promptless = 0
        self._references: dict[str, tuple[Place, str]] = {}
        self._ratings = set(PASS_FAIL.values)

    def read(self, rows: Iterable[Row]) -> Iterator[Record]:
        for self.place, self.row in rows:
            self.layout = layout = self._layouts.get(columns := tuple(self.row)) or self._lay_out(columns)
            if layout.paths:
                self.row = self.row | {path: mapping.dig(self.row, path) for path in layout.paths}
            if layout.gold:
                self._restore_gold()
            models = ("", "")
            if not layout.has_item:
                key = self._required(layout.key)
                for column in layout.others:
                    yield Omission(f"cells in {quoted(column)}, which is not a column of verdicts or labels")
            elif self.textual and self._is_footer():
                yield Omission("rows of averages or totals")
                continue
            elif layout.by_model:
                yield from self._items_by_model()
                continue
            elif item := self._item(layout.responses):
                key, models = item.id, item.models
                yield item
            else:
                yield Omission("rows with no prompt and no response")
                continue
            for opinion in layout.verdicts:
                yield self._verdict(key, opinion, models)
            for opinion in layout.labels:
                yield self._label(key, opinion, models)
        if self._promptless:
            yield Note(f"Items whose prompt is empty: {self._promptless:,}.")
        if self._references and self._references.keys() <= self._ratings:
            place, column = next(iter(self._references.values()))
            name = mapping.folded(column)
            advice = f"Say which it is: --map label={name}, or --map reference={name} to show it to annotators."
            raise place.error(column, f"this could be a reference answer, but holds only ratings. {advice}")

    def _lay_out(self, columns: tuple[str, ...]) -> Layout:
        if len(self._layouts) > _LAYOUTS_KEPT:
            self._layouts.clear()
        try:
            layout = self._layouts[columns] = Layout(columns, self.entries)
        except ValueError as error:
            raise self.place.error(None, str(error)) from None
        self.used.update(dict.fromkeys(layout.entries))
        return layout

    def _is_footer(self) -> bool:
        """It has no id, and its only text is a word such as Average, under the prompts or the responses."""
        layout = self.layout
        cells = (self.row[column] for column in (layout.fields["prompt"], *layout.responses))
        filled = [cell for cell in cells if cell not in (None, "")] or [_plain(next(iter(self.row.values())))]
        alone = len(filled) == 1 and not layout.gold and not any(self.row[column] for _, column in layout.by_model)
        return alone and all(_FOOTER.fullmatch(str(text)) for text in (filled[0], self._name("id") or filled[0]))

    def _restore_gold(self) -> None:
        if self.textual:
            self.row = {column: escaping.unescape(cell, formulas=self.formulas) for column, cell in self.row.items()}
        self._origin = (self._cell("batch", records.name), self._cell("id", records.name))
        # Ids are unique only within a batch, and an export can span several.
        self._batch = self._batch or self.row["batch"]
        if self.row["batch"] != self._batch:
            self.row = self.row | {"id": f"{self.row['batch']}/{self.row['id']}"}

    def _cell(self, column: str | None, reader: Callable[[Any], T]) -> T:
        try:
            return reader(None if column is None else self.row[column])
        except ValueError as error:
            raise self.place.error(column, str(error)) from None

    def _name(self, field: str) -> str:
        column = self.layout.fields.get(field)
        return "" if column is None else self._cell(column, records.name)

    def _required(self, column: str | None) -> str:
        if text := self._cell(column, records.name):
            return text
        raise self.place.error(column, f"this is empty. {layouts.SHAPES}")

    def _text(self, column: str) -> Text:
        cell = self.row[column]
        if type(cell) is not str:
            return cell if is_chat(cell) else _plain(cell)
        spelled = self.textual and "[" in cell[:20] and not self.layout.gold and escaping.as_list(cell)
        return spelled if spelled and is_chat(spelled) else cell

    def _context(self, cell: Any) -> str | list[str]:
        listed = escaping.as_list(cell) if self.textual and type(cell) is str else None
        if listed is None and type(cell) is str and not self.layout.gold:
            listed = records.python_texts(cell)
        if listed is not None and all(isinstance(passage, str | dict) for passage in listed):
            cell = listed
        return list(map(as_text, cell)) if isinstance(cell, list) else _plain(cell)

    def _item(self, responses: list[str], model: str = "") -> ItemRecord | None:
        layout, row, fields = self.layout, self.row, self.layout.fields
        texts = Texts(self._text(fields["prompt"]), [self._text(column) for column in responses])
        if not (texts.prompt or any(texts.responses) or layout.gold or (layout.key and not self.textual)):
            return None
        if not texts.prompt:
            self._note_no_prompt()
        if len(layout.passages) > 1:
            texts.context = [_plain(row[column]) for column in layout.passages if not records.is_blank(row[column])]
        elif layout.passages:
            texts.context = self._context(row[fields["context"]])
        if "reference" in fields:
            texts.reference = _plain(row[fields["reference"]])
            if len(self._references) <= MAX_VALUES and texts.reference.strip() and layout.is_guessed("reference"):
                spelled = records.value(texts.reference[:40].replace("\0", "")) or ""
                self._references.setdefault(spelled.casefold(), (self.place, fields["reference"]))
                self._ratings.update((*PAIR.values, *PAIR_WORDS) if len(responses) == 2 else ())
        if "group" in fields:
            texts.group = _plain(row[fields["group"]]).strip()
        if layout.others:
            texts.extra = {column: row[column] for column in layout.others if not records.is_blank(row[column])}
        pair = len(responses) == 2
        models = (self._name("model_a"), self._name("model_b")) if pair else (model or self._name("model"), "")
        key = self._required(layout.key) if layout.key else records.item_id(texts, models)
        return ItemRecord(self.place, key, texts, models, self._name("category"), self._origin if layout.gold else None)

    def _note_no_prompt(self) -> None:
        if self.textual and not self._promptless and not self.layout.may_lack_a_prompt:
            column = self.layout.fields["prompt"]
            raise self.place.error(
                column,
                "this row has a response but no prompt, as when cells were merged or a question is written only once. "
                f"Repeat the prompt in each row. If it is meant to be empty, use {Entry('prompt', column).option}.",
            )
        self._promptless += 1

    def _items_by_model(self) -> Iterator[Record]:
        for model, column in self.layout.by_model:
            if records.is_blank(self.row[column]) or not (item := self._item([column], model)):
                yield Omission(f"empty cells in {quoted(column)}")
                continue
            if self.layout.key:
                item.id = records.joined_id(item.id, model)
            yield item

    def _value(self, opinion: Opinion, models: tuple[str, str]) -> str | None:
        reading, value = opinion.reading, self._cell(opinion.column, records.value)
        if value is None:
            return None
        if reading.meanings and value.casefold() in reading.meanings:
            return reading.meanings[value.casefold()]
        if reading.conversion:
            return self._cell(opinion.column, lambda _: reading.converted(value))
        if models[1] and value not in ("a", "b", "tie") and models.count(value) == 1 and not records.is_whole(value):
            return "ab"[models.index(value)]
        return value

    def _who(self, opinion: Opinion, field: str, default: str) -> str:
        column = self.layout.fields.get(field)
        return opinion.name or (self._required(column) if column else default)

    def _verdict(self, key: str, opinion: Opinion, models: tuple[str, str]) -> VerdictRecord | Omission:
        layout, column = self.layout, opinion.column
        value = self._value(opinion, models)
        rationale = _plain(self.row[opinion.rationale]) if opinion.rationale else ""
        if failed := "error" in layout.fields and self._failed(value):
            value = None
        elif value and len(self._ratings) < 2 * MAX_VALUES:
            self._ratings.add(value.casefold())
        # In a sheet, an empty cell is an item that the judge has not seen, unless the row shows that it tried.
        empty = value is None and records.is_blank(self.row[column]) and not (rationale or failed)
        if empty and (opinion.name or (layout.has_item and not self._name("judge"))):
            return Omission(f"empty cells in {quoted(column)}")
        criterion = opinion.criterion or self._name("criterion") or DEFAULT_CRITERION
        judge = self._who(opinion, "judge", "judge")
        record = VerdictRecord(self.place, key, judge, value, criterion, rationale=rationale, column=column)
        if not opinion.name or len(layout.verdicts) == 1:
            for field, source in layout.details:
                setattr(record, field, self._cell(source, _DETAILS[field]))
        record.sample += opinion.sample
        if (chances := record.probabilities) and (opinion.reading.meanings or opinion.reading.conversion):
            record.probabilities = self._cell(column, lambda _: opinion.reading.probabilities(chances))
        return record

    def _failed(self, value: str | None) -> bool:
        """Scripts often write 0 or fail for a call that went wrong. But `judge_error` may also mark a wrong verdict."""
        column = self.layout.fields["error"]
        if _plain(self.row[column]).strip().casefold() in _NO_ERROR:
            return False
        if value is not None and self.layout.is_guessed("error"):
            name = mapping.folded(column)
            advice = f"If the call failed, use --map error={name}. If the verdict stands, use --map ignore={name}."
            raise self.place.error(column, f"this row has both a verdict and an error. {advice}")
        return True

    def _label(self, key: str, opinion: Opinion, models: tuple[str, str]) -> LabelRecord | Omission:
        fields, value = self.layout.fields, self._value(opinion, models)
        if value is None:
            return Omission(f"empty cells in {quoted(opinion.column)}")
        criterion = opinion.criterion or self._name("criterion") or DEFAULT_CRITERION
        shared = opinion.name and len(self.layout.labels) > 1
        seconds = None if shared else self._cell(fields.get("seconds"), records.amount)
        annotator, named = self._who(opinion, "annotator", "human"), "annotator" in fields and not opinion.name
        gold = self.layout.gold and Entry("label", opinion.column, annotator) == layouts.GOLD_LABEL
        return LabelRecord(self.place, key, annotator, value, criterion, seconds, opinion.column, named, gold)


def _order(cell: Any) -> str:
    if cell in ("ab", "ba"):
        return cell
    order = records.name(cell).lower()
    if order not in ("", "ab", "ba"):
        raise ValueError(f"{quoted(cell)} is not an order. Use ab if response a was shown first, and ba if b was.")
    return order


def _sample(cell: Any) -> int:
    if type(cell) is int and 0 <= cell < 1000:
        return cell
    sample = records.amount(cell) or 0.0
    if not sample.is_integer():
        raise ValueError(f"{quoted(cell)} is not a whole number. Number the samples 0, 1, 2 and so on.")
    return int(sample)


def _probabilities(cell: Any) -> dict[str, float] | None:
    if records.is_blank(cell):
        return None
    given = records.nested(cell)
    if not isinstance(given, dict):
        raise ValueError('give each value\'s probability as a JSON object, such as {"pass": 0.8, "fail": 0.2}.')
    chances: dict[str, float] = {}
    for key, entry in given.items():
        if entry is None:  # Parquet gives every row every key.
            continue
        chance, spelled = records.number(entry) or 0.0, records.value(key) or ""
        if not 0 <= chance <= 1.001:
            raise ValueError(f"{chance:g} is not a probability from 0 to 1. For a log-probability, give its exp().")
        chances[spelled] = chances.get(spelled, 0) + chance
    return chances or None


_DETAILS: dict[str, Callable[[Any], Any]] = {
    "order": _order,
    "sample": _sample,
    "score_a": records.number,
    "score_b": records.number,
    "probabilities": _probabilities,
    "cost_usd": records.amount,
}
