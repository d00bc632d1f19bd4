"""Files of cells under a header: CSV, TSV and workbooks. Every cell stays text."""

import csv
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import IO

from annotations.errors import InputError, quoted
from calibrate.files import limits, merges, streams
from calibrate.files.records import Place, Row

Known = Callable[[str], bool]
_HEADER_WITHIN = 30
_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["']""")
_SHARED_END = re.compile(rb"</(?:\w+:)?si\s*>|<(?:\w+:)?si\s*/>")
_SHARED_USE = re.compile(rb"""\st\s*=\s*["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>\s*(\d{1,9})""")

csv.field_size_limit(limits.ROW)


def _header_rank(cells: Sequence[str], known: Known) -> tuple[bool, int]:
    """The header is the first row with two known names or, failing that, the first of the fullest."""
    filled = {cell.strip().strip('"') for cell in cells[: limits.COLUMNS]} - {""}
    return sum(map(known, filled)) >= 2, len(filled)


def _find_header(rows: Iterable[list[list[str]]], known: Known) -> tuple[int, int, bool]:
    """Each row comes split in one or more ways. Gives the header's row and way, and whether its names are known."""
    best, found = (False, 0), (0, 0)
    for above, ways in enumerate(rows):
        for way, cells in enumerate(ways):
            if (rank := _header_rank(cells, known)) > best and (rank[0] or best[1] < 3 or above == found[0]):
                best, found = rank, (above, way)
        if best[0]:
            break
    return *found, best[0]


def _is_second_header(upper: list[str], lower: list[str], known: Known) -> bool:
    """As with Judge above Accuracy and Tone: a name spans words, and the other names stand in only one of the rows."""
    pairs = [
        (above.strip(), below.strip()) for above, below in zip(upper, lower, strict=False) if (above + below).strip()
    ]
    spanned = any(
        group and not gap and all(word[:1].isalpha() and len(word) < 40 for word in (one, two))
        for (group, one), (gap, two) in pairwise(pairs)
    )
    alone = [above + below for above, below in pairs if not (above and below)]
    return spanned and not all(pairs[0]) and sum(map(known, alone)) >= 2


def _named(rows: Iterator[tuple[Place, list[str]]], known: Known, separator: str = "") -> Iterator[Row]:
    place, typed = next(rows, (Place("", 0), []))
    if len(typed) > limits.COLUMNS:
        raise place.error(None, f"a table may have {limits.COLUMNS:,} columns. Remove those that are not needed.")
    header = [cell.strip() or f"column {number}" for number, cell in enumerate(typed, 1)]
    if repeated := [column for column, count in Counter(header).items() if count > 1]:
        raise place.error(None, f"two columns are called {quoted(repeated[0])}. Rename one.")
    width = max((number for number, cell in enumerate(typed, 1) if cell.strip()), default=0)
    # In text, a cell past the last name means an unquoted separator. In a workbook it is a column without a name.
    header = header[:width] if separator else header
    second = list(islice(rows, 1))
    if second and _is_second_header(typed, second[0][1], known):
        raise place.error(None, "the header takes two rows. Give each column one name, such as Judge tone, in one row.")
    for place, cells in chain(second, rows):
        if cells == typed or not any(map(str.strip, cells)):
            continue
        if separator and len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
            raise place.error(
                None,
                f"this row has {len(cells)} cells and the header has {width}. Put quotes around any text that holds "
                f"{separator!r} or a line break, and remove any notes below the table.",
            )
        yield place, dict(zip(header, cells, strict=False))


def delimited(name: str, text: IO[str], known: Known) -> Iterator[Row]:
    lines = streams.lines(name, text)
    head = list(islice(lines, _HEADER_WITHIN))
    separators = ",;\t|"
    above, way, _ = _find_header(([line[:100_000].split(mark) for mark in separators] for line in head), known)
    # A space after every separator of the header is layout, and would hide the quotes of the cells below.
    spaced = bool(head) and 0 < head[above].count(separators[way]) == head[above].count(separators[way] + " ")
    spaced = spaced and not re.search(rf" {re.escape(separators[way])}", head[above])
    reader = csv.reader(chain(head[above:], lines), delimiter=separators[way], strict=True, skipinitialspace=spaced)

    def rows() -> Iterator[tuple[Place, list[str]]]:
        place = Place(name, above + 1)
        try:
            for cells in reader:
                yield place, cells
                place = Place(name, above + reader.line_num + 1)
        except csv.Error as error:
            raise place.error(None, f'the quoting is broken ({error}). Inside a quoted cell, write " as "".') from None

    return _named(rows(), known, separators[way])


def sheets(name: str, stream: IO[bytes], known: Known, only: str) -> Iterator[tuple[str, Iterator[Row] | None]]:
    """The visible sheets that have known columns, or else the first. One that is passed over has None for rows."""
    import fastexcel

    spanning = _scan_workbook(name, stream)
    stream.seek(0)
    with streams.native_reader(name, "an Excel workbook"):
        book = fastexcel.read_excel(stream.read())
    if only and only not in book.sheet_names:
        raise InputError(f"{name} has no sheet {quoted(only)}. It has: {', '.join(book.sheet_names)}.")

    def load(title: str) -> tuple[str, bool, Iterator[Row] | None]:
        with streams.native_reader(name, "an Excel workbook"):
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            frame = sheet.to_polars().fill_null("")
        label = name if len(book.sheet_names) == 1 else f"{name}, sheet {title}"
        if frame.is_empty() or (sheet.visible != "visible" and not only):
            return label, False, None
        above, _, recognised = _find_header(([list(row)] for row in frame.head(_HEADER_WITHIN).iter_rows()), known)
        cells = enumerate(frame.slice(above).iter_rows(), above + 1)
        rows: Iterator[tuple[Place, list[str]]] = ((Place(label, number, "row"), list(row)) for number, row in cells)
        if merged := dict(zip(book.sheet_names, spanning, strict=False)).get(title):
            below = (merge for merge in merged if merge.first > above + 1)
            rows = merges.filled(rows, below, sheet.selected_columns[0].absolute_index)
        return label, recognised, _named(rows, known)

    found, unknown = False, []
    for title in [only] if only else book.sheet_names:
        label, recognised, rows = load(title)
        if recognised:
            found = True
            yield label, rows
        elif rows:
            unknown.append((title, label))
    for number, (title, label) in enumerate(unknown):
        yield label, None if found or number else load(title)[2]


def _scan_workbook(name: str, stream: IO[bytes]) -> list[set[merges.Merge]]:
    """Checks the limits, and gives each sheet's merged cells if there are any.

    The reader allocates a sheet's whole rectangle, so one stray cell far away could exhaust the memory.
    """
    merged = defaultdict[str, set[merges.Merge]](set)
    book = streams.archive(name, stream, "an Excel workbook", limits.WORKBOOK)
    for member in book.namelist():
        rows = columns = 0
        tail = b""
        for piece in streams.pieces(name, book, member):
            if places := _CELL.findall(tail + piece):
                letters, numbers = (set(part) for part in zip(*places, strict=True))
                rows = max(rows, *(int(number[:12]) for number in numbers))
                columns = max(columns, *map(merges.column_number, letters))
            merged[member] |= merges.find(tail + piece)
            tail = piece[-80:]
        if rows * columns > limits.SHEET_CELLS:
            raise InputError(
                f"{name} has a sheet that spans more than {limits.SHEET_CELLS:,} cells, which is the limit. "
                "Delete any stray cells far from the table, or save it as CSV."
            )
    _check_shared_texts(name, book)
    return [merged[member] for member in merges.members(name, book)] if any(merged.values()) else []


def _check_shared_texts(name: str, book: streams.Archive) -> None:
    """A workbook stores a repeated text once, and the reader copies it for every cell."""
    shared = [member for member in book.namelist() if member.lower().endswith("sharedstrings.xml")]
    ends = array("q", [0])
    for member in shared[:1]:
        ends.extend(found.end() for found in _SHARED_END.finditer(b"".join(streams.pieces(name, book, member))))
    size = 0
    for member in (member for member in book.namelist() if shared and member not in shared):
        for piece in streams.pieces(name, book, member):
            uses = (number for number in map(int, _SHARED_USE.findall(piece)) if number + 1 < len(ends))
            size += sum(ends[number + 1] - ends[number] for number in uses)
            if size > limits.WORKBOOK:
                raise InputError(
                    f"{name} holds more than {limits.spelled(limits.WORKBOOK)} of text in its cells, which is the "
                    "limit for a workbook. Split it, or save it as CSV."
                )
