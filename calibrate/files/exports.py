"""The export formats. A writer refuses when it is called, never part-way, and equal rows give equal bytes."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, NamedTuple

import msgspec

from annotations import db
from annotations.errors import InputError, quoted
from calibrate.files import training
from calibrate.files.escaping import escape
from calibrate.gold import ITEMS_A_READ, Row, Table

_SHEET_ROWS, _SHEET_CELL = 2**20 - 1, 2**15 - 1
_PIECE, _ROW_GROUP = 2**18, 2**25
_encode = msgspec.json.Encoder().encode
_flat = partial(escape, formulas=False)


def _csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([escape(value, formulas=True) for value in row] for row in rows)
    return text.getvalue().encode()


def _csv(table: Table) -> Iterator[bytes]:
    # Without the byte-order mark, Excel garbles everything outside ASCII.
    yield "\N{BYTE ORDER MARK}".encode() + _csv_lines([table.columns])
    for rows in db.chunks(table, ITEMS_A_READ):
        yield _csv_lines(map(row.get, table.columns) for row in rows)


def _spooled(write: Callable[[Table, IO[bytes]], None], table: Table) -> Iterator[bytes]:
    """Writes the whole file now, and hands it out in pieces."""

    def pieces() -> Iterator[bytes]:
        with TemporaryFile() as file:
            write(table, file)
            file.seek(0)
            yield b""
            yield from iter(partial(file.read, _PIECE), b"")

    next(started := pieces())
    return started


def _xlsx(table: Table, file: IO[bytes]) -> None:
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "use_zip64": True}
    with TemporaryDirectory() as folder, Workbook(file, options | {"tmpdir": folder}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # The clock would make each download differ.
        sheet = book.add_worksheet(table.noun.capitalize())
        # XlsxWriter would copy a text that is wrapped in <r> and </r> into the sheet as XML.
        sheet._xml_rich_inline_string = lambda text, attributes: sheet._xml_inline_string(text, False, attributes)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(table.columns) - 1, 18)
        for column, name in enumerate(table.columns):
            sheet.write_string(0, column, name)
        for number, row in enumerate(table, 1):
            if number > _SHEET_ROWS:
                raise InputError(f"A worksheet holds {_SHEET_ROWS:,} rows, and there are more. Use CSV or Parquet.")
            for column, name in enumerate(table.columns):
                if (value := _flat(row.get(name))) is None or value == "":
                    continue
                if type(value) is bool:
                    sheet.write_boolean(number, column, value)
                elif type(value) is float or (type(value) is int and abs(value) < 10**15):
                    sheet.write_number(number, column, value)
                elif len((text := str(value)).encode("utf-16-le")) > 2 * _SHEET_CELL:
                    raise InputError(
                        f"The {name} of item {quoted(row['id'])} is longer than the {_SHEET_CELL:,} characters that "
                        "an Excel cell holds. Use JSONL, CSV or Parquet."
                    )
                else:
                    sheet.write_string(number, column, text)


def _parquet(table: Table, file: IO[bytes]) -> None:
    """Two passes, since a column's type depends on all of its values: numbers or booleans if all are, or else text."""
    import polars as pl
    from polars.io.plugins import register_io_source

    kinds: dict[str, set[type]] = {name: set() for name in table.columns}
    sizes, count = [], 0
    with TemporaryFile() as spool:
        for rows in db.chunks(table, ITEMS_A_READ):
            columns = {name: [_storable(row.get(name)) for row in rows] for name in kinds}
            for name, values in columns.items():
                kinds[name].update(type(value) for value in values if value != "")
            sizes.append(spool.write(msgspec.msgpack.encode(columns)))
            count += len(rows)
        types = {(bool,): pl.Boolean, (int,): pl.Int64, (float,): pl.Float64, (float, int): pl.Float64}
        found = {name: tuple(sorted(seen - {type(None)}, key=str)) for name, seen in kinds.items()}
        schema = pl.Schema({name: types.get(seen, pl.String) for name, seen in found.items()})
        mixed = [name for name, seen in found.items() if schema[name] == pl.String and len(seen) > 1]
        typed = [name for name, kind in schema.items() if kind != pl.String]

        def frames(*_: Any) -> Iterator[pl.DataFrame]:
            spool.seek(0)
            for size in sizes:
                columns = msgspec.msgpack.decode(spool.read(size))
                for name in mixed:
                    columns[name] = [v if v is None or type(v) is str else _encode(v).decode() for v in columns[name]]
                for name in typed:
                    columns[name] = [None if value == "" else value for value in columns[name]]
                yield pl.DataFrame(columns, schema, strict=False)

        rows_a_group = max(1, count * _ROW_GROUP // max(sum(sizes), _ROW_GROUP))
        register_io_source(frames, schema=schema).sink_parquet(file, row_group_size=rows_a_group)


def _storable(value: Any) -> Any:
    return str(value) if type(value) is int and abs(value) > 2**53 else _flat(value)


def _converted(convert: Callable[[Table], Iterator[Row]]) -> Callable[[Table], Iterator[bytes]]:
    """Spooled, so that what the format had to leave out is counted before the download starts."""

    def write(table: Table, file: IO[bytes]) -> None:
        file.writelines(_encode(row) + b"\n" for row in convert(table))

    return partial(_spooled, write)


class Format(NamedTuple):
    write: Callable[[Table], Iterator[bytes]]
    media_type: str
    suffix: str
    title: str


_LINES = "application/x-ndjson"
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
TABLES = {
    "jsonl": Format(lambda table: table.jsonl(), _LINES, "jsonl", "JSONL"),
    "csv": Format(_csv, "text/csv; charset=utf-8", "csv", "CSV"),
    "xlsx": Format(partial(_spooled, _xlsx), _WORKBOOK, "xlsx", "Excel"),
    "parquet": Format(partial(_spooled, _parquet), "application/vnd.apache.parquet", "parquet", "Parquet"),
}
FORMATS = TABLES | {
    "dpo": Format(_converted(training.dpo), _LINES, "dpo.jsonl", "TRL DPO"),
    "kto": Format(_converted(training.kto), _LINES, "kto.jsonl", "TRL KTO"),
    "openai": Format(_converted(training.openai), _LINES, "openai.jsonl", "OpenAI preference"),
    "promptfoo": Format(_converted(training.promptfoo), _LINES, "promptfoo.jsonl", "promptfoo tests"),
    "inspect": Format(_converted(training.inspect), _LINES, "inspect.jsonl", "Inspect dataset"),
}


def find(name: str) -> Format:
    if name.lower() not in FORMATS:
        raise InputError(f"{quoted(name)} is not an export format. Use {', '.join(FORMATS)}.")
    return FORMATS[name.lower()]


def suiting(kinds: Iterable[str]) -> dict[str, Format]:
    """The formats that can express at least one of these kinds of criterion."""
    present = set(kinds)
    return {name: format for name, format in FORMATS.items() if present & training.NEEDS.get(name, present)}


def named_by(file_name: str) -> str:
    """The format that a file's ending asks for: `gold.csv`, `train.dpo.jsonl`."""
    endings = [name for name, format in FORMATS.items() if file_name.lower().endswith(f".{format.suffix}")]
    return endings[-1] if endings else "jsonl"
