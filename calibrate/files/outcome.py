"""What an import is told, and what it reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from annotations.errors import quoted


@dataclass(frozen=True)
class Options:
    batch: str = ""
    scale: str = ""
    labels_random: bool = False
    map: Sequence[str] = ()
    encoding: str = ""
    sheet: str = ""
    pairs: bool = False


@dataclass
class Report:
    """What an import added, and what it found already there."""

    batch: str
    items: int = 0
    verdicts: int = 0
    labels: int = 0
    unparsed: int = 0
    changed_labels: int = 0
    known_items: int = 0
    known_verdicts: int = 0
    known_labels: int = 0
    notes: list[str] = field(default_factory=list)
    id: int | None = None
    """What undoing it asks for. An import that changed nothing has none."""

    def _listed(self, prefix: str) -> str:
        counts = ((getattr(self, f"{prefix}{noun}s"), noun) for noun in ("item", "verdict", "label"))
        return ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for count, noun in counts if count)

    def added(self) -> str:
        return self._listed("") or ("changes to labels" if self.changed_labels else "nothing new")

    def sentences(self) -> list[str]:
        lines = [f"Added to batch {quoted(self.batch)}: {self.added()}."]
        if self.unparsed:
            lines.append(f"Unparsed verdicts among them: {self.unparsed:,}. They count as no vote.")
        if self.changed_labels:
            lines.append(f"Labels that replaced an earlier one by the same annotator: {self.changed_labels:,}.")
        if known := self._listed("known_"):
            lines.append(f"Already there, so skipped: {known}.")
        return lines + self.notes
