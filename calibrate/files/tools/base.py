"""What the readers of other tools' files share."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec

from annotations.texts import Text, as_text, is_chat
from calibrate.files import records
from calibrate.files.outcome import Options
from calibrate.files.records import LabelRecord, Note, Place, Record, ScaleHint, VerdictRecord
from calibrate.files.shelf import Shelf
from calibrate.files.tables import Table


class Tool:
    """One instance reads all of an import's files in its format, so that it can join them when they have ended."""

    name: ClassVar[str]

    def __init__(self, options: Options) -> None:
        self.options = options

    @staticmethod
    def recognises(row: dict[str, Any], head: dict[str, Any]) -> bool:
        raise NotImplementedError

    def row(self, place: Place, row: dict[str, Any], table: Table) -> Iterator[Record]:
        """Raises ValueError if the row is not as the tool writes it."""
        raise NotImplementedError

    def finish(self) -> Iterator[Record]:
        return iter(())

    def read(self, table: Table) -> Iterator[Record]:
        yield Note(f"Recognised the format of {self.name}.")
        for place, row in table.rows:
            try:
                yield from self.row(place, row, table)
            except (ValueError, msgspec.ValidationError) as error:
                raise place.error(None, f"this is not as {self.name} writes it: {str(error).rstrip('.')}.") from None


def text(value: Any) -> Text:
    """A chat as it is, a lone message as its words, and anything else as text."""
    if not is_chat(value):
        return "" if value is None else as_text(value)
    first = value[0]
    lone = len(value) == 1 and first["role"] in ("user", "assistant") and not first.get("tool_calls")
    return first["content"] if lone and isinstance(first.get("content"), str) else value


def message(role: str, content: Any) -> dict[str, Any]:
    return {"role": role, "content": content}


class Scores:
    """Numbers whose scale the tool does not state. Criteria that stay within 0 to 1 become tenths, 0 to 10."""

    def __init__(self, options: Options) -> None:
        self._given = options.scale
        self._verdicts, self._labels = Shelf(tuple[float, VerdictRecord]), Shelf(tuple[float, LabelRecord])
        self._shares: dict[str, bool] = defaultdict(lambda: True)
        self._fractions: set[str] = set()

    def add(self, record: VerdictRecord | LabelRecord, score: float) -> None:
        if not abs(score) < 1e8:
            raise record.place.error(None, f"{score:g} is too large for a score.")
        if isinstance(record, VerdictRecord):
            self._verdicts.put(self._verdicts.puts, (score, record))
        else:
            self._labels.put(self._labels.puts, (score, record))
        self._shares[record.criterion] &= 0 <= score <= 1
        if score % 1:
            self._fractions.add(record.criterion)

    def records(self) -> Iterator[Record]:
        tenths = [
            name for name, shares in self._shares.items() if shares and (name in self._fractions or not self._given)
        ]
        yield from (ScaleHint(name, "0-10") for name in tenths)
        if tenths:
            yield Note(f"Scores from 0 to 1 became 0 to 10: {', '.join(tenths)}. Tell annotators what 10 means.")
        if rounded := sorted(self._fractions.difference(tenths)):
            yield Note(f"Scores were rounded to whole numbers: {', '.join(rounded)}.")
        for shelf in (self._verdicts, self._labels):
            for score, record in shelf:
                record.value = records.rounded(score * (10 if record.criterion in tenths else 1))
                yield record
