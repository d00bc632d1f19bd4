"""Tables for the terminal. Nothing is ever cut short, and in a pipe a row is one line."""

import re
from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

Rows = list[list[str]]

_NUMBER = re.compile(r"[-−+$]?[\d,.]+(%| pts)?")
_GAP = 3
_SHORT = 18
"""A column no wider than this, such as one of intervals, is never wrapped."""


def render(header: Sequence[str], rows: Rows, title: str, width: int | None) -> str:
    """Empty columns are dropped. A last column with no heading holds notes, which go underneath if room is short.

    `width` is the terminal's, or None.
    """
    filled = [n for n in range(len(header)) if any(row[n] for row in rows)]
    header, *rows = ([row[n] for n in filled] for row in (header, *rows))
    notes: list[str] = []
    if width and header and not header[-1] and not _fits(_widths(header, rows), width):
        notes = list(dict.fromkeys(row[-1] for row in rows if row[-1]))
        rows = [[*row[:-1], f"[{notes.index(row[-1]) + 1}]" if row[-1] else ""] for row in rows]
    console = Console(markup=False, emoji=False, highlight=False, width=width or 100_000, force_terminal=bool(width))
    with console.capture() as captured:
        if title:
            console.print(title, style="bold")
        if not filled:
            console.print("None yet.")
        elif width and _cramped(_widths(header, rows), width):
            console.print(_records(header, rows))
        else:
            console.print(_grid(header, rows))
        for number, note in enumerate(notes, 1):
            console.print(f"[{number}] {note}")
    return "\n".join(line.rstrip() for line in captured.get().rstrip().split("\n")) + "\n\n"


def _widths(header: Sequence[str], rows: Rows) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]


def _fits(widths: list[int], width: int) -> bool:
    return sum(widths) + _GAP * (len(widths) - 1) <= width


def _cramped(widths: list[int], width: int) -> bool:
    """Whether it would take more than wrapping the widest column to 24 characters."""
    *others, widest = sorted(widths)
    return not _fits([*others, min(widest, 24)], width)


def _grid(header: Sequence[str], rows: Rows) -> Table:
    columns = []
    for heading, size, cells in zip(header, _widths(header, rows), zip(*rows, strict=True), strict=True):
        numeric = all(map(_NUMBER.fullmatch, filter(None, cells)))
        columns.append(Column(heading, justify="right" if numeric else "left", overflow="fold", no_wrap=size <= _SHORT))
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    return table


def _records(header: Sequence[str], rows: Rows) -> Table:
    """One line a cell."""
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, _GAP, 0, 0))
    for row in rows:
        for heading, cell in zip(header, row, strict=True):
            if cell:
                table.add_row(heading, cell)
        table.add_row()
    return table
