"""What every reader yields and the importer takes, and the spelling of values and numbers in files."""

import re
from ast import literal_eval
from functools import lru_cache
from hashlib import blake2b
from math import floor, isfinite
from typing import Any

import msgspec
from pydantic_core import from_json

from annotations.errors import InputError, quoted
from annotations.models.items import NAME_LENGTH
from annotations.texts import Texts

DEFAULT_CRITERION = "overall"
UNCONFIRMED_NAME = "a name that was not given for this file"


class Place(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Where a record was read."""

    file: str
    line: int
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.line}"

    def error(self, column: str | None, cause: str) -> InputError:
        return InputError(f"{self}, column {column}: {cause}" if column else f"{self}: {cause}")


Row = tuple[Place, dict[str, Any]]


class ItemRecord(msgspec.Struct, gc=False):
    place: Place
    id: str
    texts: Texts
    models: tuple[str, str] = ("", "")
    category: str = ""
    origin: tuple[str, str] | None = None
    """In a gold export, the item's batch and its id there."""


class VerdictRecord(msgspec.Struct, array_like=True, gc=False):
    place: Place
    item_id: str
    judge: str
    value: str | None
    criterion: str = DEFAULT_CRITERION
    order: str = ""
    sample: int = 0
    score_a: float | None = None
    score_b: float | None = None
    probabilities: dict[str, float] | None = None
    rationale: str = ""
    cost_usd: float | None = None
    column: str = "verdict"


class LabelRecord(msgspec.Struct, array_like=True, gc=False):
    place: Place
    item_id: str
    annotator: str
    value: str
    criterion: str = DEFAULT_CRITERION
    seconds: float | None = None
    column: str = "label"
    named: bool = True
    """The row says who gave it, so a second label under that name is a correction and not another person's."""
    gold: bool = False
    """It is from a gold export, so it sums up people's labels and is not one more of them."""


class Omission(msgspec.Struct):
    """Something that a reader left out. The import's report counts these by their text."""

    what: str
    count: int = 1


class Note(msgspec.Struct):
    """A sentence for the import's report. Reports outlive a purge, so it must quote no item's text."""

    text: str


class ScaleHint(msgspec.Struct):
    """The scale that a tool's format implies, spelled as for `--scale`, which overrides it."""

    criterion: str
    scale: str


class Remember(msgspec.Struct):
    """A mapping to use again for files with the same columns."""

    signature: str
    entries: list[str]


class Borrowed(msgspec.Struct):
    """A column of labels whose annotator's name is only guessed or remembered, so it may be someone else's."""

    file: str
    column: str
    options: str
    """The whole mapping, with a gap for the name."""


class Mapped(msgspec.Struct):
    """How a table's column of verdicts or labels was read."""

    column: str
    multiplied: bool
    """By a factor that is for every column."""
    forgotten: list[str]
    """What the project's saved mappings say of such a column's values, where this import's says nothing."""


Aside = Omission | Note | ScaleHint | Remember | Borrowed | Mapped
Record = ItemRecord | VerdictRecord | LabelRecord | Aside

_WORDS = {"a": "a", "b": "b", "tie": "tie", "pass": "pass", "fail": "fail", "true": "pass", "false": "fail"}
_WORDS |= {"passed": "pass", "failed": "fail"}
_WHOLE = re.compile(r"([+-]?\d{1,9})(?:[.,]0{1,2})?", re.ASCII)
_WORDED = re.compile(r"([+-]?[0-9]{1,3})(?: *[–—:=(] *| +- *|[-.)] +)[^\W\d]")
_PYTHON_TEXT = re.compile("|".join(rf"""{mark}(?:[^{mark}\\]++|\\[\\'"nrtxuU])*+{mark}""" for mark in "'\""))
_PYTHON_LIST = re.compile(rf"\[(?:(?:{_PYTHON_TEXT.pattern}),?\s*+)++\]\s*")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)


def is_blank(cell: Any) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def name(cell: Any) -> str:
    """An id or a name, as typed; empty if the cell is. Like the other cell readers, it raises ValueError."""
    if type(cell) is int:
        cell = str(cell)
    elif type(cell) is not str:
        if isinstance(cell, list | dict):
            raise ValueError("this must be a short text, not a list or an object.")
        cell = "" if is_blank(cell) else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    if len(cell) > NAME_LENGTH or "\0" in cell:
        raise ValueError(f"{quoted(cell)} must be plain text of at most {NAME_LENGTH} characters.")
    return cell.strip()


def value(cell: Any) -> str | None:
    """A verdict or label in its one spelling: `PASS` and `true` are `pass`, and `4.0` is `4`."""
    return _spelling(name(cell)) or None


@lru_cache(4096)
def _spelling(text: str) -> str:
    whole = _WHOLE.fullmatch(text)
    return str(int(whole[1])) if whole else _WORDS.get(text.lower(), text)


def is_whole(spelled: str) -> bool:
    return bool(_WHOLE.fullmatch(spelled))


def point(spelled: str) -> int | None:
    """The point on a scale that `4` or `4 - Great` names."""
    found = _WHOLE.fullmatch(spelled) or _WORDED.match(spelled)
    return int(found[1]) if found else None


def score(spelled: str) -> float | None:
    """The number that a value is, or None for a word."""
    return number(spelled) if _NUMBER.fullmatch(spelled) else point(spelled)


def number(cell: Any) -> float | None:
    if is_blank(cell) or cell in ("NaN", "nan"):
        return None
    if isinstance(cell, str) and re.fullmatch(r"\s*-?[1-9]\d{0,2},\d{3}\s*", cell):
        raise ValueError(f"{quoted(cell)} could have a decimal comma or a thousands comma. Write it with a point.")
    try:
        read = float(cell.replace(",", ".") if isinstance(cell, str) else cell)
    except (TypeError, ValueError, OverflowError):
        read = float("nan")
    if not isfinite(read) or isinstance(cell, bool):
        raise ValueError(f"{quoted(cell)} is not a number. Correct it, or leave it empty.")
    return read


def amount(cell: Any) -> float | None:
    read = number(cell.strip().removeprefix("$") if isinstance(cell, str) else cell)
    if read is not None and not 0 <= read < 1e9:
        raise ValueError(f"{quoted(cell)} must be from 0 to under a billion. Correct it, or leave it empty.")
    return read


def rounded(score: float) -> str:
    """Halves go up, also where binary fractions fall just short of them."""
    if not abs(score) < 1e9:
        raise ValueError(f"{score:g} is too large for a score.")
    return str(floor(score + 0.5 + 1e-9))


def nested(cell: Any) -> Any:
    """The list or object that a text spells in JSON; anything else as it is."""
    try:
        return from_json(cell) if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")) else cell
    except ValueError:
        return cell


def python_texts(cell: str) -> list[str] | None:
    """The list of texts that a cell spells as Python does or, without commas, as NumPy does."""
    if not cell.startswith(("['", '["')) or not _PYTHON_LIST.fullmatch(cell):
        return None
    try:
        found = _PYTHON_TEXT.findall(cell)
        return [literal_eval(text).encode().decode() if "\\" in text else text[1:-1] for text in found]
    except (SyntaxError, ValueError):  # Also for half a surrogate pair, which could not be stored.
        return None


_encode = msgspec.json.Encoder(order="sorted").encode


def digest(content: Any) -> bytes:
    # Windows and spreadsheets rewrite the line ends inside a text, which does not make it another text.
    spelled = _encode(content)
    return blake2b(spelled.replace(b"\\r\\n", b"\\n") if b"\\" in spelled else spelled, digest_size=8).digest()


def made_id(*content: Any) -> str:
    return digest(content).hex()


def item_id(texts: Texts, models: tuple[str, str]) -> str:
    """For an item that has none: the same in every format, and wherever its row is moved."""
    return made_id(texts.prompt, texts.responses, texts.passages, texts.reference, models)


def joined_id(*parts: object) -> str:
    joined = "/".join(map(str, parts)).replace("\0", "").strip()
    return joined if len(joined) <= NAME_LENGTH else f"{joined[:200]}/{made_id(joined)}"
