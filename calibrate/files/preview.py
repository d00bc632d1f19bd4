"""How files would be read, from their first rows. Nothing is stored."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

from annotations.errors import InputError
from annotations.scales import PAIR
from annotations.texts import as_text, is_chat, plain
from calibrate.files import guessing, layouts, mapping, native, records, scales, sources, tables, tools
from calibrate.files.mapping import Entry
from calibrate.files.outcome import Options
from calibrate.files.records import DEFAULT_CRITERION, ItemRecord, LabelRecord, Mapped, Record, VerdictRecord
from calibrate.files.tables import Source, Table
from calibrate.files.tools import label_studio

ROWS = 200
_SHOWN = 3


@dataclass
class Column:
    title: str
    examples: list[str]
    field: str = "ignore"
    name: str = ""
    criterion: str = ""


@dataclass
class Example:
    id: str
    prompt: str = ""
    responses: list[str] = field(default_factory=list)
    verdicts: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)


@dataclass
class Preview:
    """Of one file or sheet. A tool's file has no columns to map."""

    file: str
    tool: str = ""
    signature: str = ""
    columns: list[Column] = field(default_factory=list)
    mapping: list[str] = field(default_factory=list)
    remembered: bool = False
    guessed: bool = False
    examples: list[Example] = field(default_factory=list)
    unknown_values: list[str] = field(default_factory=list)
    """Values of a pair that are not a, b or tie."""
    two_values: list[str] = field(default_factory=list)
    """Set where a lone criterion's values are 1 and 0, or yes and no."""
    first_passes: bool = False
    """Whether the first of those is taken for a pass, and the second for a fail."""
    unclear: list[str] = field(default_factory=list)
    """Columns that are only kept, but whose names suggest verdicts or labels."""
    problem: str = ""

    @property
    def needs_a_look(self) -> bool:
        return bool(self.guessed or self.remembered or self.problem or self.unknown_values)


def of(files: Iterable[Source], options: Options, saved: sources.Saved) -> list[Preview]:
    given = [mapping.parse(entry) for entry in options.map]
    known = sources.known_columns([*options.map, *(entry for entries in saved.values() for entry in entries)])
    previews = []
    for source in files:
        try:
            with ExitStack() as stack:
                for table in tables.read(source, options, known, stack):
                    if tool := tools.recognise(table):
                        previews.append(Preview(table.name, tool.name))
                    elif table.peek():
                        previews.append(_of_table(table, given, saved, options))
        except InputError as error:
            previews.append(Preview(source.name, problem=str(error)))
    return previews


def _short(cell: Any, length: int = 160) -> str:
    text = " ".join((plain(cell) if is_chat(cell) else as_text(cell))[: 4 * length].split())
    return text if len(text) <= length else text[:length] + "…"


def _of_table(table: Table, given: list[Entry], saved: sources.Saved, options: Options) -> Preview:
    tool = "Label Studio" * bool(label_studio.flatten(table))
    rows = list(islice(table.rows, ROWS))
    titles = list(rows[0][1])
    preview = Preview(table.name, tool, mapping.signature(titles))
    entries = given or [mapping.parse(entry) for entry in saved.get(preview.signature, ())]
    preview.remembered = bool(entries and not given)
    resolved = layouts.resolve(titles, entries)
    roles = {entry.source: entry for entry in resolved}
    preview.mapping = [str(entry) for entry in (*resolved, *(entry for entry in entries if not entry.is_column))]
    gold = layouts.is_gold(titles)
    for title in (title for title in titles if not (gold and title in layouts.GOLD_DETAILS)):
        cells = (_short(row[title], 80) for _, row in rows[:20] if not records.is_blank(row.get(title)))
        role = roles.get(title, Entry("ignore", title))
        preview.columns.append(
            Column(title, list(dict.fromkeys(cells))[:_SHOWN], role.field, role.name, role.criterion)
        )
        preview.guessed |= mapping.folded(title) != role.field and not (gold and role.field == "ignore")
    preview.unclear = [c.title for c in preview.columns if c.field == "ignore" and guessing.may_be_a_rating(c.title)]
    try:
        reader = native.Reader(table.textual, entries)
        _show(preview, [*reader.read(rows), *sources.as_mapped(reader.layout, saved)], options)
    except InputError as error:
        preview.problem = str(error)
    return preview


def _show(preview: Preview, read: list[Record], options: Options) -> None:
    survey = scales.Survey()
    for record in read:
        if isinstance(record, VerdictRecord | LabelRecord):
            survey.note(record)
        elif isinstance(record, Mapped):
            survey.mapped[record.column] = record
    passes = cache(survey.passes)
    examples: dict[str, Example] = {}
    values, criteria, pairs = set[str](), set[str](), False
    for record in read:
        if isinstance(record, ItemRecord):
            example = examples.setdefault(record.id, Example(record.id))
            example.prompt, example.responses = _short(record.texts.prompt), list(map(_short, record.texts.responses))
            pairs = len(example.responses) == 2
        elif isinstance(record, VerdictRecord | LabelRecord):
            example = examples.setdefault(record.item_id, Example(record.item_id))
            on = "" if record.criterion == DEFAULT_CRITERION else f" on {record.criterion}"
            value = record.value or ""
            meant = "" if pairs or options.scale else passes(record.criterion).get(value.casefold(), "")
            if isinstance(record, VerdictRecord):
                example.verdicts.append(f"{record.judge}{on}: {meant or value or 'no verdict'}")
            else:
                example.labels.append(f"{record.annotator}{on}: {meant or value}")
            values.update(filter(None, [value]))
            criteria.add(record.criterion)
            preview.first_passes |= bool(meant)
    preview.examples = list(examples.values())[:_SHOWN]
    if values and len(criteria) == 1 and not (pairs or options.scale):
        if values == {"1", "0"}:
            preview.two_values = ["1", "0"]
        elif {value.casefold() for value in values} <= {"yes", "y", "no", "n"}:
            preview.two_values = ["yes", "no"]
    spellings = {*PAIR.values, *scales.PAIR_WORDS}
    preview.unknown_values = sorted(value for value in values if pairs and value.casefold() not in spellings)[:12]
    try:
        for criterion in sorted(criteria):
            survey.check_forgotten(criterion, guessed=preview.first_passes and bool(passes(criterion)))
    except InputError as error:
        preview.problem, preview.first_passes = str(error), False
