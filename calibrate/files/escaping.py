"""How a gold export spells a value in a table's cell, so that importing the table gives the value back.

Lists and objects become JSON. An apostrophe goes before text that could be taken for a chat and, in CSV, before
text that a spreadsheet would run. Only a file with all of `GOLD_COLUMNS` loses those apostrophes on import.
"""

import re
from typing import Any

import msgspec
from pydantic_core import from_json

from annotations.texts import is_chat

GOLD_COLUMNS = {"id", "prompt", "batch", "criterion", "label", "annotators", "agreement"}
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def as_list(text: str) -> list[Any] | None:
    """The list that the text spells in JSON, if it does."""
    try:
        return from_json(text) if text.lstrip().startswith("[") else None
    except ValueError:
        return None


def _needs_apostrophe(text: str, formulas: bool) -> bool:
    bare = text.lstrip("'")
    return bool(formulas and _FORMULA.match(bare)) or is_chat(as_list(bare))


def escape(value: Any, *, formulas: bool) -> Any:
    """`formulas` is for CSV, whose cells cannot be marked as text."""
    if isinstance(value, list | dict):
        return msgspec.json.encode(value).decode()
    return f"'{value}" if isinstance(value, str) and _needs_apostrophe(value, formulas) else value


def unescape(cell: Any, *, formulas: bool) -> Any:
    if not isinstance(cell, str):
        return cell
    if cell.startswith("'") and _needs_apostrophe(cell, formulas):
        return cell[1:]
    return listed if is_chat(listed := as_list(cell)) else cell
