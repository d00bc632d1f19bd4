"""From paths and uploads to records, through the reader for each file's format."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from annotations.errors import InputError, quoted
from calibrate.files import guessing, mapping, native, pairing, tables, tools
from calibrate.files.layouts import Layout
from calibrate.files.mapping import Entry
from calibrate.files.outcome import Options
from calibrate.files.records import Borrowed, Mapped, Note, Omission, Record, Remember, made_id
from calibrate.files.tables import ENDINGS, Source, Table
from calibrate.files.tools import label_studio
from calibrate.models.uploads import SavedMapping

Saved = Mapping[str, Sequence[str]]
"""Mappings, by the signature of the columns that they are for."""


def from_paths(paths: Iterable[Path]) -> list[Source]:
    """Each file, and the readable files anywhere inside each folder."""
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_dir():
            files.append(path)
        elif inside := sorted(file for file in path.rglob("*") if _is_data(file.relative_to(path)) and file.is_file()):
            files += inside
        else:
            raise InputError(f"{path} holds no file that ends in {', '.join(ENDINGS)}.")
    return [Source(str(file).encode(errors="replace").decode(), partial(_open, file)) for file in files]


def _is_data(path: Path) -> bool:
    """Not hidden, nor the lock file that Excel keeps beside an open workbook."""
    return tables.ending(path.name) in ENDINGS and not any(part.startswith((".", "~$")) for part in path.parts)


def _open(path: Path) -> IO[bytes]:
    try:
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Save its content as one.")
        return path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def remembered(slug: str) -> dict[str, list[str]]:
    return dict(SavedMapping.objects.filter(project__slug=slug).values_list("signature", "entries"))


def known_columns(entries: Iterable[str]) -> Callable[[str], bool]:
    mapped = {mapping.folded(entry.source) for entry in map(mapping.parse, entries) if entry.is_column}
    return lambda column: guessing.is_known(column) or mapping.folded(column) in mapped


def read(
    sources: Iterable[Source], options: Options | None = None, saved: Saved | None = None, stated: Collection[str] = ()
) -> Iterator[Record]:
    """`options.map` applies to every file, in place of any saved mapping.

    `stated` are those entries of `saved` that the lead has just chosen for these files.
    """
    options = options or Options()
    records = _read(sources, options, saved or {}, [mapping.parse(entry) for entry in options.map], stated)
    return pairing.expand(records) if options.pairs else records


def _read(
    sources: Iterable[Source], options: Options, saved: Saved, given: list[Entry], stated: Collection[str]
) -> Iterator[Record]:
    known = known_columns([*options.map, *(entry for entries in saved.values() for entry in entries)])
    readers = tools.Readers(options)
    unused = {entry for entry in given if entry.column}
    for source in sources:
        with ExitStack() as stack:
            for table in tables.read(source, options, known, stack):
                if reader := readers.find(table):
                    yield from reader.read(table)
                elif table.peek():
                    yield from label_studio.flatten(table)
                    yield from _mapped(table, saved, given, unused, stated)
                elif not table.omissions:
                    table.omissions["files that are empty or have only a header"] += 1
                yield from (Omission(what, count) for what, count in table.omissions.items())
    yield from readers.finish()
    if unused:
        lost = min(unused).column
        raise InputError(f"The mapping names a column {quoted(lost)}, which no table here has. Check its spelling.")


def _mapped(
    table: Table, saved: Saved, given: list[Entry], unused: set[Entry], stated: Collection[str]
) -> Iterator[Record]:
    columns = list(table.peek())
    signature = mapping.signature(columns)
    entries = given or [mapping.parse(entry) for entry in saved.get(signature, ())]
    reader = native.Reader(table.textual, entries, formulas=tables.ending(table.name) in (".csv", ".tsv"))
    yield from reader.read(table.rows)

    found = {mapping.folded(column) for column in (*columns, *(entry.source for entry in reader.used))}
    unused -= {entry for entry in unused if mapping.folded(entry.column) in found}
    if kept := [entry for entry in entries if not entry.is_column or mapping.folded(entry.source) in found]:
        yield Remember(signature, list(map(str, kept)))
    yield from _whose_labels(table, reader.layout, kept, saved, list(map(str, given)) or stated)
    told = [entry for entry in reader.used if mapping.folded(entry.source) != entry.field]
    if told := told + [entry for entry in kept if not entry.is_column]:
        yield Note(f"Read {', '.join(entry.in_words for entry in told[:30])}.")
    yield from as_mapped(reader.layout, saved)
    yield from _remarks(reader.layout, entries)


def _whose_labels(
    table: Table, layout: Layout, kept: list[Entry], saved: Saved, stated: Collection[str]
) -> Iterator[Record]:
    """Two people's copies of one sheet look alike, so a name that the lead has not given for it replaces no labels."""
    named = {mapping.folded(entry.source): entry for entry in kept if entry.field == "label" and entry.name}
    several = len(layout.labels) > 1
    unnamed = [
        Entry("label", o.column, f"NAME{n if several else ''}", o.criterion) for n, o in enumerate(layout.labels, 1)
    ]
    again = " ".join(entry.option for entry in (*unnamed, *(entry for entry in kept if entry.field != "label")))
    for opinion in layout.labels:
        entry = named.get(column := mapping.folded(opinion.column))
        if not entry and (layout.gold or ("annotator" in layout.fields and not opinion.name)):
            continue
        # An empty mapping under this signature records whose labels this very file or sheet holds.
        witness = made_id(table.name, entry.name if entry else opinion.name, column)
        if not entry or str(entry) in stated:
            yield Remember(witness, [])
        if witness not in saved and str(entry) not in stated:
            yield Borrowed(table.name, opinion.column, again)
            if entry:
                yield Note(
                    f"The labels went to {quoted(entry.name)}, a remembered name. If they are another's, undo this."
                )


def as_mapped(layout: Layout, saved: Saved) -> Iterator[Mapped]:
    earlier = [mapping.parse(entry) for entry in sorted({entry for entries in saved.values() for entry in entries})]
    for opinion in (*layout.verdicts, *layout.labels):
        yield Mapped(opinion.column, opinion.reading.multiplies_all, opinion.reading.forgotten(earlier))


def _remarks(layout: Layout, entries: Sequence[Entry]) -> Iterator[Note]:
    for name, criterion in dict.fromkeys((each.name, each.criterion) for each in layout.verdicts if each.sample):
        pooled = [each.column for each in layout.verdicts if (each.name, each.criterion) == (name, criterion)]
        yield Note(
            f"{' and '.join(map(quoted, pooled))} became samples of one judge. If they are different judges or "
            "criteria, undo this import and map each as verdict:NAME=COLUMN or verdict.CRITERION=COLUMN."
        )
    settled = {mapping.folded(entry.source) for entry in entries}
    unclear = [c for c in layout.others if guessing.may_be_a_rating(c) and mapping.folded(c) not in settled]
    if unclear and layout.has_item:
        yield from (Note(f"It is unclear whose {quoted(c)} is, so that column was only kept.") for c in unclear[:10])
        yield Note(
            "If such a column holds ratings, import again with --map verdict:NAME=COLUMN for a judge or "
            "--map label:NAME=COLUMN for a person, each under a name of its own. For one of several criteria, write "
            "verdict.CRITERION=COLUMN or label.CRITERION=COLUMN."
        )
