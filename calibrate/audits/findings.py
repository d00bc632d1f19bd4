"""What a report card is made of."""

from typing import Literal

import msgspec

from calibrate.reports.figure import Figure, money

Unit = Literal["share", "points", "number", "change", "money"]
Outcome = Literal["found", "not found", "too little data"]

MIN_ITEMS = 30


class Measure(Figure, frozen=True, kw_only=True):
    """A figure that carries its own title and unit."""

    title: str = ""
    unit: Unit = "share"

    def _spelled(self, number: float) -> str:
        if self.unit == "money":
            return money(number)
        if self.unit == "share":
            return f"{round(number, 3) + 0:.1%}".replace("-", "−")
        if self.unit == "points":
            return f"{round(100 * number, 1) + 0:+.1f}".replace("-", "−")
        return format(round(number, 2) + 0, "+.2f" if self.unit == "change" else ".2f").replace("-", "−")

    @property
    def text(self) -> str:
        return super().text + (" pts" if self.unit == "points" and self.value is not None else "")

    @property
    def has_interval(self) -> bool:
        return self.low is not None and self.high is not None

    def place(self, number: float | None) -> str:
        """How far along this figure's bar a number lies."""
        reach = max(0.2, *(abs(end or 0) for end in (self.low, self.high)))
        low, high = (0.0, 1.0) if self.unit == "share" else (-reach, reach)
        return f"{100 * min(max(((number or 0) - low) / (high - low), 0), 1):.1f}%"

    @property
    def bar(self) -> dict[str, str]:
        return {name: self.place(getattr(self, name)) for name in ("value", "low", "high")}


def plain(figure: Figure) -> Figure:
    return Figure(**{field: getattr(figure, field) for field in Figure.__struct_fields__})


def titled(figure: Figure, title: str, unit: Unit = "share") -> Measure:
    return Measure(**msgspec.structs.asdict(plain(figure)), title=title, unit=unit)


def measure(
    name: str,
    title: str,
    estimate: tuple[float, float, float],
    n: int,
    unit: Unit = "share",
    undefined: str = "Undefined: no item is of this kind.",
) -> Measure:
    return titled(Figure(name=name).measured(estimate, n, undefined), title, unit)


def missing(name: str, title: str, reason: str, unit: Unit = "share") -> Measure:
    return Measure(name=name, title=title, reason=reason, unit=unit)


class Section(msgspec.Struct):
    title: str
    rows: list[Measure]
    note: str = ""


class Finding(msgspec.Struct, kw_only=True):
    key: str
    title: str
    outcome: Outcome
    summary: str
    headline: Measure
    neutral: float  # The headline's value for a judge without this bias.
    sections: list[Section]
    examples: list[int] = []
    examples_title: str = ""
    remedy: str

    @property
    def neutral_place(self) -> str:
        return self.headline.place(self.neutral)


def outcome(figure: Figure, neutral: float, margin: float, *, either_way: bool = False) -> Outcome:
    """Found when the interval is wholly past `neutral` and the estimate is not trifling (a fifth of `margin`).

    Not found when the interval rules out a bias as large as `margin`.
    """
    if figure.value is None or figure.low is None or figure.high is None or figure.n < MIN_ITEMS:
        return "too little data"
    value, low, high = figure.value - neutral, figure.low - neutral, figure.high - neutral
    if (low > 0 and value >= margin / 5) or (either_way and high < 0 and value <= -margin / 5):
        return "found"
    return "not found" if high < margin and (low > -margin or not either_way) else "too little data"


def say(result: Outcome, headline: Figure, found: str, clear: str) -> str:
    undecided = "The interval is too wide to tell either way. More items or labels will narrow it."
    return {"found": found, "not found": clear}.get(result) or headline.reason or undecided
