"""Any file as tables of rows. What a row means is decided elsewhere."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePath
from shutil import copyfileobj
from tempfile import NamedTemporaryFile
from typing import IO, Any, NamedTuple

import msgspec

from annotations.errors import InputError
from calibrate.files import grids, json_rows, limits, streams
from calibrate.files.outcome import Options
from calibrate.files.records import Place, Row

ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".ndjson", ".eval")
_PARQUET_ROWS = 2000


class Source(NamedTuple):
    name: str
    open: Callable[[], IO[bytes]]


@dataclass
class Table:
    name: str
    rows: Iterator[Row]
    textual: bool = False
    """Cells may spell lists and objects in JSON, since the format cannot nest."""
    head: dict[str, Any] = field(default_factory=dict)
    """What a JSON document holds before its rows."""
    omissions: Counter[str] = field(default_factory=Counter)

    def peek(self) -> dict[str, Any]:
        """The first row, which stays in `rows`."""
        first = next(self.rows, None)
        self.rows = chain([first], self.rows) if first else self.rows
        return first[1] if first else {}


def ending(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def read(source: Source, options: Options, known: grids.Known, stack: ExitStack) -> Iterator[Table]:
    """Read the rows before `stack` closes: it holds the file open, and explains a failure to decode it."""
    name, kind = source.name, ending(source.name)
    if kind not in (*ENDINGS, ".txt"):
        raise InputError(f"{name} is not in a format that Calibrate reads. Use {', '.join(ENDINGS)}, or these gzipped.")
    stream = stack.enter_context(source.open())
    streams.size(name, stream)
    if name.lower().endswith(".gz"):
        stream = stack.enter_context(streams.gunzipped(name, stream))
    if kind == ".xlsx":
        for label, rows in grids.sheets(name, stream, known, options.sheet):
            passed_over = Counter({"sheets with no known columns; to import one, name it as the sheet": not rows})
            yield Table(label, rows or iter(()), textual=True, omissions=+passed_over)
    elif kind == ".parquet":
        yield Table(name, _parquet(name, stream), textual=True)
    elif kind == ".eval":
        yield _inspect_archive(name, stream)
    else:
        text = stack.enter_context(streams.decoded(name, stream, options.encoding))
        if kind == ".json":
            document = json_rows.Document(name, text)
            table = Table(name, iter(document))
            table.peek()
            table.head = document.head
            yield table
        elif kind in (".jsonl", ".ndjson"):
            yield Table(name, json_rows.from_lines(name, text))
        else:
            yield Table(name, grids.delimited(name, text, known), textual=True)


def _parquet(name: str, stream: IO[bytes]) -> Iterator[Row]:
    import polars as pl

    # Parquet stores a repeated text once, so honest files grow far more than gzipped ones.
    limit, size, number = min(limits.UNPACKED, 10 * limits.unpacked(streams.size(name, stream))), 0.0, 0
    with NamedTemporaryFile(suffix=".parquet") as copy:
        copyfileobj(stream, copy)
        copy.flush()
        with streams.native_reader(name, "a Parquet file"):
            scan = pl.scan_parquet(copy.name, glob=False)
            plain = all(
                kind == pl.String or kind.is_integer() or kind.is_float() for kind in scan.collect_schema().values()
            )
            promised = scan.select(pl.len()).collect().item()
            batches = iter(scan.collect_batches(chunk_size=_PARQUET_ROWS))
        while True:
            with streams.native_reader(name, "a Parquet file"):
                if (batch := next(batches, None)) is None:
                    break
                size += batch.estimated_size() + 8 * batch.height * batch.width
            if size > limit:
                raise streams.too_packed(name, limit)
            with streams.native_reader(name, "a Parquet file"):
                rows = batch.to_dicts() if plain else msgspec.to_builtins(batch.to_dicts(), str_keys=True)
            for row in rows:
                number += 1
                if any(cell is not None for cell in row.values()):
                    yield Place(name, number, "row"), row
    if number != promised:  # When one of Polars' threads panics, the batches just end.
        raise streams.damaged(name, "a Parquet file")


def _inspect_archive(name: str, stream: IO[bytes]) -> Table:
    archive = streams.archive(name, stream, "an Inspect log")
    members = dict.fromkeys(archive.namelist())  # Where a name repeats, the archive reads the last.

    def load(member: str, place: Place) -> dict[str, Any]:
        if archive.getinfo(member).file_size > limits.ROW:
            raise streams.too_long(place)
        if not isinstance(loaded := json_rows.parse(place, b"".join(streams.pieces(name, archive, member))), dict):
            raise streams.damaged(name, "an Inspect log")
        return loaded

    header = next((member for member in ("header.json", "_journal/start.json") if member in members), None)
    if header is None:
        raise streams.damaged(name, "an Inspect log")
    samples = (member for member in members if member.startswith("samples/") and member.endswith(".json"))
    places = ((Place(name, number, "sample"), member) for number, member in enumerate(samples, 1))
    rows = ((place, load(member, place)) for place, member in places)
    return Table(name, rows, head=load(header, Place(name, 1, "header")))
