"""How a mapping has one column's values read: what each means, and how scores are converted."""

from collections.abc import Iterable, Sequence

from calibrate.files import records
from calibrate.files.mapping import CONVERSIONS, Entry


class Reading:
    """What is said of this column, or of its side, overrides what is said of all."""

    def __init__(self, given: Sequence[Entry], kind: str, column: str) -> None:
        entries = [entry for entry in given if entry.governs(kind, column)]
        self._kind, self._column, self._entries = kind, column, entries
        entries.sort(key=lambda entry: (bool(entry.name), bool(entry.column)))
        conversion = next((entry for entry in reversed(entries) if entry.field in CONVERSIONS), Entry("", ""))
        self.conversion, self._amount = conversion.field, records.number(conversion.source) or 0.0
        self.multiplies_all = conversion.field == "times" and not conversion.name
        self.meanings: dict[str, str | None] = {}
        for entry in (entry for entry in entries if entry.field not in CONVERSIONS):
            value = str(records.value(entry.source)).casefold()
            if entry.field == "unparsed":
                self.meanings[value] = None
            elif entry.name or not (conversion.name and records.is_whole(value)):
                self.meanings[value] = records.value(entry.field)

    def forgotten(self, saved: Iterable[Entry]) -> list[str]:
        """The saved entries for this column that none of its own stands in for."""
        said_anew = any(entry.field != "unparsed" for entry in self._entries)
        return [
            str(entry)
            for entry in saved
            if entry.governs(self._kind, self._column)
            and (entry.field == "unparsed" or not said_anew)
            and (entry.field in CONVERSIONS or str(records.value(entry.source)).casefold() not in self.meanings)
        ]

    def converted(self, value: str) -> str:
        """A word stays as it is. Raises ValueError."""
        if (score := records.score(value)) is None:
            return value
        if self.conversion == "times":
            return records.rounded(score * self._amount)
        return "pass" if (score >= self._amount) == (self.conversion == "pass_from") else "fail"

    def probabilities(self, given: dict[str, float]) -> dict[str, float]:
        """Values that come to mean the same add up. Raises ValueError."""
        chances: dict[str, float] = {}
        for value, chance in given.items():
            meant = self.meanings.get(value.casefold()) or (self.converted(value) if self.conversion else value)
            chances[meant] = chances.get(meant, 0) + chance
        return chances
