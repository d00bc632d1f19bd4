"""Is the judge too kind, and does it use the scale as people do?"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from calibrate.audits.evidence import Evidence
from calibrate.audits.findings import Finding, Measure, Section, Unit, outcome, say
from calibrate.stats import biases, joint
from calibrate.stats.agreement import Floats, ratio
from calibrate.stats.estimator import MISSING, Estimate
from calibrate.stats.resampling import Bools, Ints

LENIENCY_MARGIN = 0.15
OFFSET_MARGIN = 0.1
COMPRESSION_MARGIN = 0.3
MIN_EACH_WAY = 10
_BINS = 20

Correlation = Callable[[Floats, Floats, Floats], Floats]
CORRELATIONS: dict[str, Correlation] = {
    "spearman": lambda tables, *_: biases.spearman(tables),
    "kendall": lambda tables, *_: biases.kendall(tables),
    "pearson": biases.pearson,
}


def pass_figures(seen: Evidence) -> dict[str, Measure]:
    tables, everyone = cache(lambda: seen.tables(seen.verdict, 2).opened()), seen.reading.has_verdict
    rates, fit = biases.error_rates, biases.leniency
    rows: list[tuple[str, str, Callable[[Floats], Floats], Unit, Bools]] = [
        ("false_pass_rate", "Passes what people fail", lambda t: rates(t)[0], "share", seen.label == 1),
        ("false_fail_rate", "Fails what people pass", lambda t: rates(t)[1], "share", seen.label == 0),
        ("pass_bias", "False passes beyond false fails", lambda t: np.subtract(*rates(t)), "points", everyone),
        ("criteria_rate", "Pc: follows the criteria", lambda t: fit(t)[0], "number", everyone),
        ("leniency", "P₊: says pass when it does not", lambda t: fit(t)[1], "number", everyone),
    ]

    def estimate(statistic: Callable[[Floats], Floats]) -> Estimate:
        return tables().estimate(statistic, [np.eye(2)[[0, 0]], np.eye(2)[[1, 1]], np.eye(2), 1 - np.eye(2)])

    undefined = "Undefined: it needs passes and fails from people and, for P₊, a mistake by the judge."
    return {
        name: seen.against_people(name, title, partial(estimate, statistic), unit, among, undefined)
        for name, title, statistic, unit, among in rows
    }


def leniency(seen: Evidence) -> Finding:
    scarce = ""
    if seen.scale.is_ordered:
        offset = seen.points[:, None] - seen.points
        headline = seen.against_people(
            "score_offset",
            "Scores above people's",
            lambda: seen.tables(seen.coarse(seen.verdict), len(offset)).mean(offset),
            "points",
        )
        section, margin = Section("Kindness", [headline], "In hundredths of the scale."), OFFSET_MARGIN
    else:
        figures, margin = pass_figures(seen), LENIENCY_MARGIN
        note = "P₊ above 0.5 is the same thing as more false passes than false fails (Thakur et al. 2024)."
        headline, section = figures["pass_bias"], Section("Mistakes each way", list(figures.values()), note)
        fails, passes = figures["false_pass_rate"].n, figures["false_fail_rate"].n
        if headline.value is not None and min(fails, passes) < MIN_EACH_WAY:
            scarce = f"It needs {MIN_EACH_WAY} passes and as many fails from people, and has {passes:,} and {fails:,}."
    result = "too little data" if scarce else outcome(headline, 0, margin, either_way=True)
    harsh = (headline.value or 0) < 0
    kinder = (seen.verdict - seen.label) * (1.0 if seen.scale.is_ordered else -1.0) * (-1 if harsh else 1)
    way = "harsher" if harsh else "kinder"
    return Finding(
        key="leniency",
        title="Leniency",
        outcome=result,
        summary=scarce
        or say(result, headline, f"It is {way} than people.", "It is neither kinder nor harsher than people."),
        headline=headline,
        neutral=0,
        sections=[section],
        examples=seen.examples(seen.reading.compared & (kinder > 0), kinder),
        examples_title=f"Where it was {way} than people",
        remedy="Say in the prompt exactly what must fail, and add its mistakes as gold examples.",
    )


class Scores:
    """A judge's scores against people's mean scores, corrected for routing.

    The point estimate uses every distinct score. The draws use binned ones, moved by what binning does to the point.
    """

    def __init__(self, seen: Evidence, scores: Floats, name: str = "") -> None:
        self.seen, self.scores, self.name = seen, scores[seen.reading.measured], name

    @cached_property
    def _people(self) -> Floats:
        """As positions on the scale; NaN with no settled label."""
        seen, means = self.seen, np.full(len(self.seen.frame), np.nan)
        for row, votes in seen.reading.people.votes.items():
            ruled = row in seen.reading.people.ruled
            means[row] = seen.label[row] if ruled else sum(seen.scale.index[vote] for vote in votes) / len(votes)
        return np.where(seen.label == MISSING, np.nan, means)[seen.reading.measured]

    @cached_property
    def _exact(self) -> tuple[Floats, Floats, Floats]:
        seen, people, size = self.seen, self._people, len(self.seen.scale)
        x, row = np.unique(self.scores.round(9), return_inverse=True)
        y = np.unique(np.r_[np.arange(size), people[~np.isnan(people)]])
        human = np.where(np.isnan(people), MISSING, np.searchsorted(y, people))
        verdict, places = seen.verdict[seen.reading.measured], np.searchsorted(y, np.arange(size))
        routed = replace(seen.routed, verdict=verdict, human=human, size=size, places=places)
        return routed.point(row, len(x))[:, :-1], x, y

    @cached_property
    def _binned(self) -> tuple[joint.Tables, Floats, Floats]:
        seen, size = self.seen, len(self.seen.points)
        edges = np.unique(self.scores)
        if len(edges) > _BINS:
            edges = np.unique(np.quantile(edges, np.linspace(0, 1, _BINS + 1)[1:], method="lower"))
        row = np.searchsorted(edges, self.scores)
        step = max(len(seen.scale) - 1, 1) / max(size - 1, 1) / 2
        human = np.nan_to_num(np.rint(self._people / step), nan=MISSING).astype(np.int64)
        tables = replace(seen.routed, human=human, places=2 * np.arange(size)).tables(row, len(edges))
        centres: Floats = np.bincount(row, self.scores) / np.bincount(row).astype(float)
        return tables, centres, step * np.arange(2 * size - 1, dtype=float)

    def measure(self, name: str, title: str, statistic: Correlation) -> Measure:
        def estimate() -> Estimate:
            tables, x, y = self._binned
            exact = float(statistic(*self._exact))
            drawn = statistic(tables.draws[..., :-1], x, y) + (exact - statistic(tables.point[:, :-1], x, y))
            return joint.summarise(exact, drawn.clip(-1, 1))

        undefined = "Undefined: the judge or people gave every item the same score."
        return self.seen.against_people(name, title, estimate, "number", undefined=undefined)

    def correlation(self, name: str) -> Measure:
        return self.measure(name + self.name, name.title(), CORRELATIONS[name])

    def section(self, title: str) -> Section:
        counts = np.unique(self.scores.round(9), return_counts=True)[1]
        pairs = len(self.scores) * (len(self.scores) - 1) // 2
        ties = (counts * (counts - 1) // 2).sum()
        note = f"The judge gives {len(counts):,} distinct scores, and ties {ties:,} of {pairs:,} pairs of items."
        return Section(title, list(map(self.correlation, CORRELATIONS)), note)


def _use_of_scale(seen: Evidence, printed: Ints, tables: Callable[[], joint.Tables]) -> Section:
    size, every, rows = len(seen.points), seen.coarse(np.arange(len(seen.scale))), []

    def share(point: int) -> Estimate:
        return tables().mean(np.tile(np.eye(size)[point], (size, 1)))

    def ties(axis: int) -> Estimate:
        return tables().estimate(lambda counts: biases.tied(counts.sum(axis)))

    for point in range(size):
        values = np.array(seen.scale.values)[every == point]
        name = " to ".join(dict.fromkeys((values[0], values[-1])))
        given = np.where(seen.reading.has_verdict, printed == point, np.nan)
        rows.append(seen.of_all("judge_score_share", f"The judge gives {name}", given))
        rows.append(seen.against_people("people_score_share", f"People give {name}", partial(share, point)))
    rows.append(seen.against_people("judge_tie_share", "Pairs of items that the judge ties", partial(ties, -1)))
    rows.append(seen.against_people("people_tie_share", "Pairs of items that people tie", partial(ties, -2)))
    return Section("Use of the scale", rows)


def compression(seen: Evidence) -> Finding:
    printed = np.where(seen.printed == MISSING, np.nan, seen.printed)
    tables = cache(lambda: seen.tables(seen.coarse(seen.printed), len(seen.points)).opened())

    def narrowing(tables: Floats) -> Floats:
        return 1 - ratio(*(biases.deviation(tables.sum(axis), seen.points) for axis in (-1, -2)))

    headline = seen.against_people(
        "score_compression",
        "Spread of scores lost, against people's",
        lambda: tables().estimate(narrowing),
        undefined="Undefined: people gave every item the same score.",
    )
    result = outcome(headline, 0, COMPRESSION_MARGIN)
    centre = np.nanmean(printed)
    further = (np.abs(seen.label - centre) - np.abs(printed - centre)).astype(float)
    return Finding(
        key="compression",
        title="Score compression",
        outcome=result,
        summary=say(
            result,
            headline,
            "It crowds its scores into less of the scale than people do.",
            "It spreads its scores about as widely as people do, or more.",
        ),
        headline=headline,
        neutral=0,
        sections=[
            Section("Spread", [headline], "One less the ratio of the judge's standard deviation to people's."),
            Scores(seen, printed, "_printed").section("Printed scores against people's"),
            Scores(seen, seen.reading.verdicts.score).section("Probability-weighted scores against people's"),
            _use_of_scale(seen, seen.coarse(seen.printed), tables),
        ],
        examples=seen.examples(seen.reading.compared & (further > 0), further),
        examples_title="Where people went further along the scale",
        remedy="Rank by probability-weighted scores, which break ties. Describe each level of the rubric, and add "
        "gold examples from both ends of the scale.",
    )
