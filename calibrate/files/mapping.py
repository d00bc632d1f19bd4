"""What `--map` says: which column holds which field, and what a file's own values mean."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from annotations.errors import InputError, quoted
from calibrate.files import records

PAIR_FIELDS = ("response_a", "response_b", "model_a", "model_b")
ITEM_FIELDS = ("id", "prompt", "response", "model", *PAIR_FIELDS, "context", "reference", "category", "group")
VERDICT_DETAILS = ("judge", "order", "sample", "score_a", "score_b", "probabilities", "cost_usd")
LABEL_DETAILS = ("annotator", "seconds")
OPINIONS = ("verdict", "label", "rationale")
FIELDS = (*ITEM_FIELDS, "item_id", *OPINIONS, "criterion", "error", *VERDICT_DETAILS, *LABEL_DETAILS)
MEANINGS = ("a", "b", "tie", "pass", "fail", "unparsed")
CONVERSIONS = ("times", "pass_from", "fail_from")
_ENTRY = re.compile(r"\s*(-?\w+)(?:\.([^:=]+))?(?::([^=]+))?\s*=(.+)", re.DOTALL)
_STEP = re.compile(r"\[([^\]]*)\]|([^.\[\]]+)")


class Entry(NamedTuple):
    """`field.criterion:name=source`, where the source is a column or, for a meaning, a value.

    A meaning's or a conversion's name confines it to one column, or to every `verdict` or `label`.
    """

    field: str
    source: str
    name: str = ""
    criterion: str = ""

    def __str__(self) -> str:
        criterion, name = self.criterion and f".{self.criterion}", self.name and f":{self.name}"
        return f"{self.field}{criterion}{name}={self.source}"

    @property
    def option(self) -> str:
        """As it is typed in a shell."""
        return f"--map {shlex.quote(str(self))}"

    @property
    def in_words(self) -> str:
        if not self.is_column:
            words = {"times": f"scores times {self.source}"} | {
                f"{side}_from": f"scores from {self.source} up as {side}" for side in ("pass", "fail")
            }
            return words.get(self.field, f"{quoted(self.source)} as {self.field}") + (
                self.name and f" in {quoted(self.name)}"
            )
        whose, about = self.name and f" by {self.name}", self.criterion and f" on {self.criterion}"
        return f"{quoted(self.source)} as {self.field}{whose}{about}"

    @property
    def is_column(self) -> bool:
        return self.field not in (*MEANINGS, *CONVERSIONS) and not records.is_whole(self.field)

    @property
    def column(self) -> str:
        """The column that it names, if any."""
        return self.source if self.is_column else "" if self.name in ("verdict", "label") else self.name

    def governs(self, kind: str, column: str) -> bool:
        """Whether it says how to read the values in this column of verdicts or labels."""
        return not self.is_column and (self.name in ("", kind) or folded(self.name) == folded(column))


def parse(text: str) -> Entry:
    if not (found := _ENTRY.fullmatch(text)) or "\0" in text:
        raise InputError(f"{quoted(text)} is not a mapping. Write FIELD=COLUMN, such as prompt=question.")
    field, criterion, name, source = (part.strip() for part in found.groups(""))
    entry = Entry(field.lower(), source, name, criterion)
    if entry.is_column and entry.field not in (*FIELDS, "ignore"):
        choices = f"Use {', '.join(FIELDS)} or ignore; or, for values, a number, {', '.join(MEANINGS + CONVERSIONS)}."
        raise InputError(f"{quoted(field)} is not a field. {choices}")
    if entry.field not in OPINIONS and (criterion or (name and entry.is_column and entry.field != "response")):
        raise InputError(f"In {quoted(text)}, only verdict, label and rationale take a criterion or a name.")
    try:
        records.name(name), records.name(criterion)
        if entry.field == "times" and not records.amount(source):
            raise ValueError("scores cannot be multiplied by 0.")
        if entry.field in CONVERSIONS and records.number(source) is None:
            raise ValueError("a number is missing.")
        if not entry.is_column:
            records.value(source)
    except ValueError as error:
        raise InputError(f"In the mapping {quoted(text)}, {error}") from None
    return entry


@lru_cache(4096)
def folded(column: str) -> str:
    """`Response A`, `response-a` and `responseA` are all `response_a`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", column[:300]).lower()).strip("_")


def signature(columns: Iterable[str]) -> str:
    """Files with the same columns share a remembered mapping."""
    return records.made_id(sorted(map(folded, columns)))


def find_column(source: str, columns: Iterable[str]) -> str | None:
    columns = list(columns)
    if source in columns:
        return source
    return next((column for column in columns if folded(column) == folded(source)), None)


def is_path(source: str, columns: Iterable[str]) -> bool:
    steps = _STEP.findall(source)
    return len(steps) > 1 and steps[0][1] in columns


def dig(row: Any, path: str) -> Any:
    """`scores[tone].result`: a key, then a position or the element of a list that has this value, and so on."""
    for chosen, key in _STEP.findall(path):
        step = key or chosen
        if isinstance(row, str):
            row = records.nested(row)
        if isinstance(row, dict):
            row = row.get(step)
        elif isinstance(row, list):
            found = next((each for each in row if isinstance(each, dict) and step in each.values()), None)
            with suppress(ValueError, IndexError):
                found = row[int(step)]
            row = found
        else:
            return None
    return row
