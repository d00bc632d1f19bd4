"""How to read the rows that have one set of columns: the mapping, completed by guesses and checked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from annotations.errors import quoted
from calibrate.files import guessing, limits, mapping
from calibrate.files.escaping import GOLD_COLUMNS
from calibrate.files.mapping import Entry
from calibrate.files.readings import Reading

GOLD_DETAILS = {"batch", "split", "annotators", "agreement", "ruled", "votes"}
GOLD_LABEL = Entry("label", "label", "gold")
SHAPES = (
    "Items need a prompt and a response (or response_a and response_b); verdicts on their own need item_id, judge "
    "and verdict; labels need item_id, annotator and label."
)


@dataclass(frozen=True, slots=True)
class Opinion:
    """A column of verdicts or labels. Without a name or criterion of its own, it takes the row's."""

    column: str
    name: str
    criterion: str
    reading: Reading
    rationale: str | None = None
    sample: int = 0


def is_gold(columns: Sequence[str]) -> bool:
    return GOLD_COLUMNS.issubset(columns)


def resolve(columns: Sequence[str], given: Sequence[Entry]) -> list[Entry]:
    """Every column's role, as far as it is known. An entry for a column that is not there is for another file."""
    present = []
    for entry in given:
        if column := entry.is_column and mapping.find_column(entry.source, columns):
            present.append(entry._replace(source=column))
        elif entry.is_column and mapping.is_path(entry.source, columns):
            present.append(entry)
    return _of_gold(columns, present) if is_gold(columns) else guessing.complete(present, columns)


def _of_gold(columns: Sequence[str], given: list[Entry]) -> list[Entry]:
    """An export's own columns end with its details. Those after them were added, and may be a judge's."""
    fields, taken = {entry.field for entry in given}, {entry.source for entry in given}
    own = [Entry(f, f) for f in (*mapping.ITEM_FIELDS, "criterion") if f in columns and f not in fields]
    known = [*given, *(entry for entry in (*own, GOLD_LABEL) if entry.source not in taken)]
    added = columns[1 + max(at for at, column in enumerate(columns) if column in GOLD_DETAILS | GOLD_COLUMNS) :]
    guessed = guessing.complete(known, added)[len(known) :]
    return known + [e for e in guessed if e.field in ("verdict", "rationale", "error", *mapping.VERDICT_DETAILS)]


class Layout:
    """Raises ValueError if the columns make no items, verdicts or labels."""

    def __init__(self, columns: tuple[str, ...], given: tuple[Entry, ...]) -> None:
        if len(columns) > limits.COLUMNS:
            raise ValueError(f"a row may have {limits.COLUMNS:,} columns. Remove those that are not needed.")
        self.columns, self.gold = columns, is_gold(columns)
        self.entries = [entry for entry in resolve(columns, given) if entry.field != "ignore"]
        self._mapped = {mapping.folded(entry.source) for entry in given if entry.is_column}
        self.paths = [entry.source for entry in self.entries if entry.source not in columns]
        single = [entry for entry in self.entries if entry.field not in mapping.OPINIONS and not entry.name]
        self.passages = [entry.source for entry in single if entry.field == "context"]
        self.fields = {entry.field: entry.source for entry in single}
        self.by_model = [
            (entry.name, entry.source) for entry in self.entries if entry.field == "response" and entry.name
        ]
        self.responses = [self.fields[f] for f in ("response", "response_a", "response_b") if f in self.fields]
        self.has_item = "prompt" in self.fields and bool(self.responses or self.by_model)
        self.key = self.fields.get("id", self.fields.get("item_id"))
        self.verdicts, self.labels = self._opinions("verdict", given), self._opinions("label", given)
        self.details = [(f, self.fields[f]) for f in mapping.VERDICT_DETAILS[1:] if f in self.fields]
        used = {entry.source for entry in self.entries} | (GOLD_DETAILS if self.gold else set())
        self.others = [column for column in columns if column not in used]
        counts = Counter(entry.field for entry in single if entry.field != "context")
        if repeated := [field for field, count in counts.items() if count > 1]:
            raise ValueError(f"two columns both mean {repeated[0]}. Remove one, or map only one.")
        self._check(given)

    def is_guessed(self, field: str) -> bool:
        """Whether a column was taken for the field on the strength of another name."""
        return field in self.fields and mapping.folded(self.fields[field]) not in {field, *self._mapped}

    @property
    def may_lack_a_prompt(self) -> bool:
        """Our own schema allows that, and so does a prompt that the lead has mapped."""
        return self.gold or guessing.is_own_item(self.columns) or mapping.folded(self.fields["prompt"]) in self._mapped

    def _opinions(self, kind: str, given: Sequence[Entry]) -> list[Opinion]:
        own = [entry for entry in self.entries if entry.field == kind]
        reasons = [entry for entry in self.entries if entry.field == "rationale" and kind == "verdict"]
        opinions, seen = [], Counter[tuple[str, str]]()
        for entry in own:
            key = (entry.name, entry.criterion)
            # Columns mapped to one judge are its samples. Guessed ones, like judge_score and judge_verdict, may not be.
            if seen[key] and (kind == "label" or mapping.folded(entry.source) not in self._mapped):
                named, aside = entry._replace(name="NAME"), Entry("ignore", entry.source)
                advice = f"Say whose with {named.option}, or use {aside.option}."
                raise ValueError(f"two columns could hold the same {kind}s. {advice}")
            theirs = [reason.source for reason in reasons if (reason.name, reason.criterion) == key or len(own) == 1]
            reading = Reading(given, kind, entry.source)
            opinions.append(Opinion(entry.source, *key, reading, next(iter(theirs[seen[key] :]), None), seen[key]))
            seen[key] += 1
        if kind == "verdict":
            matched = {opinion.rationale for opinion in opinions}
            self.entries = [entry for entry in self.entries if entry.field != "rationale" or entry.source in matched]
        return opinions

    def _check(self, given: Sequence[Entry]) -> None:
        sides = self.fields.keys() & {"response_a", "response_b"}
        if self.has_item and (len(sides) == 1 or (bool(sides) + bool(self.by_model) + ("response" in self.fields)) > 1):
            raise ValueError("an item needs either response, or both response_a and response_b.")
        if self.by_model and (self.verdicts or self.labels):
            raise ValueError(
                "it is unclear which response the verdicts and labels are about. For a pair, map the two as "
                "response_a=COLUMN and response_b=COLUMN; otherwise leave them aside with ignore=COLUMN."
            )
        if sides and self.verdicts and "order" not in self.fields:
            for column in filter(guessing.is_swapped, self.others):
                if mapping.folded(column) not in self._mapped:
                    raise ValueError(
                        f"{quoted(column)} suggests that the judge sometimes saw the responses swapped. A verdict's a "
                        "must mean response a, wherever it was shown. Once that is so, map the column, or leave it "
                        f"aside with --map ignore={column}."
                    )
        if self.has_item or (self.key and "prompt" not in self.fields and (self.verdicts or self.labels)):
            return
        if "item_id" in self.columns and "judge" in self.columns:
            raise ValueError("the verdict is missing. For a reply that could not be parsed, make it null.")
        for field in ("prompt", "response"):
            if field not in self.fields and len(both := guessing.candidates(field, self.others)) > 1:
                rivals = " and ".join(map(quoted, both[:3]))
                raise ValueError(f"{rivals} could each be the {field}. Say which, as in --map {field}={both[0]}.")
        found = ", ".join(quoted(column, 30) for column in self.columns[:12])
        mapped = {mapping.folded(entry.source) for entry in self.entries}
        lost = [
            e.source for e in given if e.is_column and e.field != "ignore" and mapping.folded(e.source) not in mapped
        ]
        absent = f" There is no column {quoted(lost[0])}." if lost else ""
        missing = "response" if "prompt" in self.fields else "prompt"
        raise ValueError(
            f"none of the columns ({found}) is known as the {missing}.{absent} Name it, as in --map {missing}=COLUMN. "
            + SHAPES
        )
