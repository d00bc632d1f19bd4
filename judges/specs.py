"""All that a judge version pins. It is stored as JSON, so a new field needs a default that keeps the old behaviour."""

from typing import Literal

import msgspec

from annotations.scales import Kind, Scale

Mode = Literal["pairwise", "rubric", "reference", "exact_match", "contains"]
MODES = {
    "pairwise": "Compare two responses",
    "rubric": "Grade a response against the rubric",
    "reference": "Grade against the reference answer",
    "exact_match": "Baseline: matches the reference exactly",
    "contains": "Baseline: contains the reference",
}
BASELINES = ("exact_match", "contains")


class Rubric(msgspec.Struct, frozen=True, kw_only=True):
    """One criterion as the judge is told it."""

    criterion: int
    name: str
    kind: Kind
    values: tuple[str, ...]
    question: str = ""
    levels: dict[str, str] = {}
    own_wording: bool = False
    """Whether the judge's file worded it, so that an edit keeps that and not the annotators' wording."""
    steps: str = ""

    @property
    def scale(self) -> Scale:
        return Scale(self.kind, self.values)

    def labels(self, order: str) -> dict[str, str]:
        """What the judge may answer, and the value that each answer stands for. A and B are slots, not responses."""
        if self.kind == Kind.PAIR:
            return {"A": order[0], "B": order[1], "tie": "tie"}
        return {value: value for value in self.values}


class Example(msgspec.Struct, frozen=True):
    """An item and people's label of it, shown to the judge. Its texts are read when needed, so a purge removes it."""

    item: int
    criterion: int
    value: str


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    mode: Mode
    rubrics: tuple[Rubric, ...]
    model: str = ""
    template: str = ""
    system: str = ""
    closing: str = ""
    guidelines: str = ""
    shown_fields: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()
    separator: str = ""
    samples: int = 3
    early_stop: bool = True
    orders: Literal["both", "random"] = "both"
    logprobs: bool = False
    structured: bool = False
    temperature: float | None = None
    reasoning_effort: str = ""
    max_tokens: int = 2048
    max_input_chars: int = 400_000

    @property
    def is_baseline(self) -> bool:
        return self.mode in BASELINES

    @property
    def is_pair(self) -> bool:
        return self.rubrics[0].kind == Kind.PAIR

    @property
    def mode_name(self) -> str:
        return MODES[self.mode]
