"""Chart geometry. The templates draw it as SVG, with a table behind each."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import TYPE_CHECKING, Any

from calibrate.reports.figure import Figure, money

if TYPE_CHECKING:
    from calibrate.reports.overview import Band, Frontier

WIDTH, HEIGHT = 480, 270
LEFT, RIGHT, TOP, BOTTOM = 56, 462, 24, 222


@dataclass(frozen=True)
class Axis:
    """A linear scale between round ends."""

    title: str
    values: list[float]
    start: float
    end: float
    spell: Callable[[float], str]

    @classmethod
    def covering(
        cls, title: str, low: float, high: float, start: float, end: float, spell: Callable[[float], str]
    ) -> "Axis":
        rough = max(high - low, 1e-6) / 5
        step = next(s * 10 ** floor(log10(rough)) for s in (1, 2, 5, 10) if s * 10 ** floor(log10(rough)) >= rough)
        first = floor(low / step + 1e-9)
        return cls(
            title, [n * step for n in range(first, max(first + 1, ceil(high / step - 1e-9)) + 1)], start, end, spell
        )

    def __call__(self, value: float) -> float:
        share = (value - self.values[0]) / (self.values[-1] - self.values[0])
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self(value), self.spell(value)) for value in self.values]


def percent_axis(title: str, low: float, high: float) -> Axis:
    return Axis.covering(title, low, high, BOTTOM, TOP, lambda share: f"{100 * share:.3g}%")


def frame(x_title: str, x_ticks: list[tuple[float, str]], y: Axis) -> dict[str, Any]:
    """What charts/frame.html needs."""
    edges = {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM}
    edges |= {"centre": (LEFT + RIGHT) // 2, "middle": (TOP + BOTTOM) // 2}
    return edges | {"x_title": x_title, "x_ticks": x_ticks, "y_title": y.title, "y_ticks": y.ticks}


def error_by_entropy(bands: "list[Band]", link: "Callable[[Band], str]") -> dict[str, Any]:
    y = percent_axis("Judge's error rate", 0, max([0.05, *(band.error.high or 0 for band in bands)]))
    marks: list[dict[str, Any]] = []
    for number, band in enumerate(bands):
        ends, error = dict.fromkeys(f"{entropy:.2f}" for entropy in (band.low, band.high)), band.error
        mark: dict[str, Any] = {"x": round(LEFT + (number + 0.5) * (RIGHT - LEFT) / len(bands), 1)}
        mark |= {
            key: y(v) for key, v in {"y": error.value, "low": error.low, "high": error.high}.items() if v is not None
        }
        marks.append(mark | {"name": "–".join(ends), "band": band, "url": link(band)})
    ticks = [(mark["x"], mark["name"]) for mark in marks]
    return frame("Uncertainty of the verdict (0 is unanimous)", ticks, y) | {"marks": marks}


def accuracy_by_spend(frontier: "Frontier", today: Figure) -> dict[str, Any]:
    """`today` is the hybrid accuracy figure."""
    alone = frontier.alone
    exact = money if frontier.in_dollars else "{:,.0f} labels".format
    title, spell = ("Money spent", "${:,.6g}".format) if frontier.in_dollars else ("Labels", "{:,.6g}".format)
    x = Axis.covering(title, 0, max(frontier.all_human, frontier.today), LEFT, RIGHT, spell)
    y = percent_axis("Accuracy of final verdicts", min(alone.low or 0, 0.95), 1)
    marks = [
        {"name": name, "spend": exact(spend), "figure": figure, "x": x(spend), "y": y(figure.value or 0)}
        | {"low": y(figure.low or 0), "high": y(figure.high or 0)}
        for name, spend, figure in (("Judge alone", frontier.start, alone), ("Today", frontier.today, today))
        if figure.value is not None
    ]
    return frame(title, x.ticks, y) | {
        "marks": marks,
        "curve": " ".join(f"{x(spend)},{y(accuracy)}" for spend, accuracy in frontier.curve),
        "all_human": {"x": x(frontier.all_human), "y": y(1), "spend": exact(frontier.all_human)},
        "complete": today.value == 1,
    }
