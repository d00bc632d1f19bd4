"""How much an import takes. docs/formats.md states each of these."""

MB = 2**20
FILE = 4096 * MB
UNPACKED = 16384 * MB
PACKING = 200
"""A packed file may grow this many times, or to SMALL_UNPACKED if that is more. Real ones grow 3 to 30 times."""
SMALL_UNPACKED = 128 * MB
WORKBOOK = 512 * MB
"""Unpacked. A workbook, unlike any other format, has to be read into memory a whole sheet at a time."""
SHEET_CELLS = 20_000_000
ROW = 64 * MB
ITEM = 16 * MB
COLUMNS = 2000
RESPONSES = 30
"""To one prompt, when they are paired."""


def unpacked(packed: int) -> int:
    return min(UNPACKED, max(SMALL_UNPACKED, PACKING * packed))


def spelled(size: int) -> str:
    return f"{size // MB // 1024} GB" if size % (1024 * MB) == 0 else f"{size // MB:,} MB"
