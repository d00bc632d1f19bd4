"""The importer's one pass over the records, which may come in any order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from math import ceil
from typing import IO, TypeVar
from zlib import crc32

import msgspec

from annotations import db
from annotations.criteria import parse_scale
from annotations.errors import InputError, quoted
from calibrate.files import limits
from calibrate.files.mapping import Entry, folded
from calibrate.files.outcome import Report
from calibrate.files.records import (
    Aside,
    Borrowed,
    ItemRecord,
    LabelRecord,
    Mapped,
    Note,
    Omission,
    Record,
    Remember,
    ScaleHint,
    VerdictRecord,
)
from calibrate.files.scales import Survey
from calibrate.files.staging import Stage

T = TypeVar("T")
_TEXT_A_CHUNK = 8 * 2**20
_LABELS_A_SHARE = 250_000


class FirstPass:
    """Stages the items, and sets verdicts and labels aside until every item and scale is known."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.spool = spool
        self._verdicts: list[tuple[int, int]] = []
        self._labels: list[tuple[int, int]] = []
        self.survey = Survey()
        self.verdict_count = self.label_count = 0
        self.omissions: Counter[str] = Counter()
        self.notes: dict[str, None] = {}
        self.mappings: dict[str, list[str]] = {}

    def read(self, records: Iterable[Record], stage: Stage, progress: Callable[[str], None]) -> None:
        count = 0
        for chunk in _chunks(records):
            items, verdicts, labels = [], [], []
            for record in chunk:
                if isinstance(record, VerdictRecord):
                    self.survey.note(record)
                    verdicts.append(record)
                elif isinstance(record, ItemRecord):
                    items.append(record)
                elif isinstance(record, LabelRecord):
                    self.survey.note(record)
                    labels.append(record)
                else:
                    self._aside(record, stage)
            if items:
                stage.items(items)
            for spans, aside in ((self._verdicts, verdicts), (self._labels, labels)):
                if aside:
                    spans.append((self.spool.tell(), self.spool.write(msgspec.msgpack.encode(aside))))
            self.verdict_count += len(verdicts)
            self.label_count += len(labels)
            count += len(items)
            if count or self.verdict_count or self.label_count:
                progress(f"Read {Report('', count, self.verdict_count, self.label_count).added()}")
        stage.writer.wait()
        if not (count or self.verdict_count or self.label_count):
            left_out = " ".join(self.left_out()) or "Check that the file was saved with its data."
            raise InputError(f"There are no rows to import. {left_out}")

    def _aside(self, record: Aside, stage: Stage) -> None:
        match record:
            case Omission():
                self.omissions[record.what] += record.count
            case Note():
                self.notes[record.text] = None
            case ScaleHint():
                self.survey.hints[record.criterion.casefold()] = parse_scale(record.scale)
            case Remember():
                self.mappings[record.signature] = record.entries
            case Mapped():
                self.survey.mapped[record.column] = record
            case Borrowed():
                stage.borrowed[record.file, record.column] = record.options

    def left_out(self) -> list[str]:
        notes = [f"Left out {what}: {count:,}." for what, count in self.omissions.most_common() if count]
        return notes if len(notes) <= 20 else [*notes[:20], f"Left out things of {len(notes) - 20:,} more kinds."]

    def _extend(self, history: list[LabelRecord], record: LabelRecord) -> None:
        if not history:
            history.append(record)
        elif history[-1].value.casefold() == record.value.casefold():
            self.omissions["repeated labels"] += 1
        elif not record.named:
            cause = f"{history[-1].place} gives the same item another label, and no column says whose each is."
            advice = "Add such a column, and name it with --map annotator=COLUMN."
            if history[-1].place.file != record.place.file:
                advice = (
                    "Import one file at a time, or one sheet with --sheet, and say whose labels it holds with "
                    f"{Entry('label', record.column, 'NAME', _named_criterion(record)).option}."
                )
            raise record.place.error(record.column, f"{cause} {advice}")
        elif history[-1].place.file == record.place.file:
            self.omissions["labels that the same annotator changed in a later row"] += 1
            history.append(record)
        else:
            cause = f"{quoted(record.annotator)} gave {quoted(record.item_id)} another label in {history[-1].place}."
            raise record.place.error(record.column, f"{cause} Import the older file first, then the newer one.")

    def _spooled(self, spans: list[tuple[int, int]], kind: type[T]) -> Iterator[T]:
        for start, size in spans:
            self.spool.seek(start)
            yield msgspec.msgpack.decode(self.spool.read(size), type=kind)

    def verdicts(self) -> Iterator[tuple[int, list[VerdictRecord]]]:
        done = 0
        for chunk in self._spooled(self._verdicts, list[VerdictRecord]):
            done += len(chunk)
            yield done, chunk

    def labels(self) -> Iterator[tuple[int, list[list[LabelRecord]]]]:
        """Each person's labels of one item and criterion together, for a share of the items at a time.

        Gold labels come apart from the others and after them, so that they can be compared with them.
        """
        shares, done = ceil(self.label_count / _LABELS_A_SHARE), 0
        for share in range(shares):
            histories = defaultdict[tuple[str, str, str], list[LabelRecord]](list)
            for chunk in self._spooled(self._labels, list[LabelRecord]):
                for record in chunk:
                    if crc32(record.item_id.encode()) % shares == share:
                        self._extend(histories[record.item_id, record.criterion.casefold(), record.annotator], record)
            for gold in (False, True):
                for some in db.chunks(history for history in histories.values() if history[-1].gold is gold):
                    done += len(some)
                    yield done, some


def _named_criterion(record: LabelRecord) -> str:
    """The criterion, if the column's name is where it comes from."""
    return record.criterion if folded(record.criterion) in folded(record.column) else ""


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Bounded in rows and in text, so that long responses need no more memory or lock time than short ones."""
    chunk: list[Record] = []
    size, spelled, measure = 0, bytearray(), msgspec.json.Encoder().encode_into
    for record in records:
        chunk.append(record)
        if isinstance(record, VerdictRecord):
            length = len(record.rationale)
        elif isinstance(record, ItemRecord):
            measure(record.texts, spelled)
            length = len(spelled)
        else:
            length = 0
        if length > limits.ITEM and isinstance(record, ItemRecord | VerdictRecord):
            cause = f"an item's texts, or a rationale, may hold {limits.spelled(limits.ITEM)}."
            raise record.place.error(None, f"{cause} Shorten this one.")
        if (size := size + length) > _TEXT_A_CHUNK or len(chunk) == db.CHUNK:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
