"""The arrays that audits need beyond a `Reading`: families, peers and each order's verdicts."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from annotations.models import Criterion
from annotations.models.items import split_of
from annotations.scales import Kind, Scale
from calibrate.audits.families import Families
from calibrate.audits.findings import MIN_ITEMS, Measure, Unit, titled
from calibrate.reports import orders
from calibrate.reports.agreement import Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.routing.evidence import Verdicts
from calibrate.stats import biases, joint, resampling
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import MISSING, Estimate
from calibrate.stats.resampling import Bools, Ints
from judges import pooling
from judges.models import Judge

EXAMPLES = 4
MAX_POINTS = 11


def worth(scale: Scale, score: Floats) -> Floats:
    """What a pooled score says of an item's first response, from 0 to 1."""
    low, high = (int(scale.values[0]), int(scale.values[-1])) if scale.is_ordered else (0, 1)
    return (score + 1) / 2 if scale.kind == Kind.PAIR else (score - low) / max(high - low, 1)


class Corpus:
    """What is the same for every judge of a frame."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.families = frame, Families(frame.project)
        self._worth: dict[tuple[int, int], Floats] = {}

    @cached_property
    def groups(self) -> Ints:
        return resampling.deal(self.frame.items["question"])

    def written_by(self, family: str | None) -> tuple[Bools, Bools]:
        """Whether each item's first response, and its second, comes from this family."""
        facts = self.frame.facts
        kin = [code for code, name in enumerate(facts.models) if self.families.of(name) == family]
        return np.isin(facts.model_a, kin), np.isin(facts.model_b, kin)

    def worth(self, judge: Judge, criterion: Criterion) -> Floats:
        """All NaN for a judge that was run on the labelled items alone: those are no sample to compare judges on."""
        if (key := (judge.pk, criterion.pk)) not in self._worth:
            reading = Reading(self.frame, criterion, judge)
            self._worth[key] = np.where(reading.follows_labels, np.nan, worth(criterion.scale, reading.verdicts.score))
        return self._worth[key]


class Evidence:
    """One judge on one criterion."""

    def __init__(self, corpus: Corpus, reading: Reading) -> None:
        self.corpus, self.reading, self.frame = corpus, reading, corpus.frame
        self.scale, self.verdict, self.label = reading.scale, reading.verdicts.verdict, reading.people.label

    @cached_property
    def printed(self) -> Ints:
        """The verdicts that the judge's printed values alone would give, without its token probabilities."""
        found = np.full(len(self.frame), MISSING)
        for cast in orders.votes(self.frame, self.reading.judge, self.reading.criterion):
            pooled = pooling.pool(self.scale, [vote._replace(probabilities=None) for vote in cast])
            found[np.searchsorted(self.frame.items["id"], pooled.item)] = pooled.verdict
        return found

    @cached_property
    def orders(self) -> list[Verdicts]:
        """With response a shown first, and with b."""
        return orders.by_order(self.frame, self.reading.judge, self.reading.criterion)

    @cached_property
    def conflicts(self) -> Floats:
        return biases.conflicts(*(order.verdict for order in self.orders))

    @cached_property
    def points(self) -> Floats:
        """What each value of `routed`'s scale says of the first response, from 0 to 1."""
        rising = np.linspace(0, 1, min(len(self.scale), MAX_POINTS))
        return rising if self.scale.is_ordered else rising[::-1]

    def coarse(self, positions: Ints) -> Ints:
        """A long scale is rounded to MAX_POINTS, to keep tables of draws small."""
        stretch = (len(self.points) - 1) / max(len(self.scale) - 1, 1)
        return np.where(positions == MISSING, MISSING, np.rint(positions * stretch)).astype(np.int64)

    @cached_property
    def routed(self) -> joint.Routed:
        rows = self.reading.measured
        verdict, label = self.coarse(self.verdict[rows]), self.coarse(self.label[rows])
        return joint.Routed(self.reading.people.sample[rows], verdict, label, len(self.points), self.scale.is_ordered)

    def tables(self, profile: Ints, profiles: int) -> joint.Tables:
        """Items by `profile` and human label, corrected for routing. Use it only where `reading.has_interval`."""
        return self.routed.tables(profile[self.reading.measured], profiles)

    def against_people(
        self,
        name: str,
        title: str,
        estimate: Callable[[], Estimate],
        unit: Unit = "share",
        among: Bools | bool = True,
        undefined: str = "Undefined: no labelled item is of this kind.",
    ) -> Measure:
        """A figure that rests on human labels, shown as far as the audit so far allows."""
        reading = self.reading
        counted = reading.measured & reading.settled & reading.people.sample.used
        figure, n = reading.figure(name), int((counted & among).sum())
        if reading.has_interval:
            figure = figure.measured(estimate() if n else joint.UNDEFINED, n, undefined)
        return titled(figure.withheld(n, reading.obstacle) if reading.obstacle else figure, title, unit)

    def of_all(
        self,
        name: str,
        title: str,
        values: Floats,
        undefined: str = "Undefined: no item is of this kind.",
        unit: Unit = "share",
        weights: Floats | None = None,
    ) -> Measure:
        """The mean of something that needs no label, over the items where it is not NaN."""
        estimate = joint.mean(values, self.corpus.groups, (-1, 1) if unit == "points" else (0, 1), weights)
        return titled(self.unless_partial(name, estimate, (~np.isnan(values)).sum(), undefined), title, unit)

    def unless_partial(self, name: str, estimate: Estimate, n: int, undefined: str) -> Figure:
        """A judge that was run on the labelled items alone has met mostly hard ones, which are no sample."""
        figure = self.reading.figure(name)
        return (
            figure.withheld(n, self.reading.obstacle or "")
            if self.reading.follows_labels
            else figure.measured(estimate, n, undefined)
        )

    def contrast(self, name: str, title: str, favoured: Bools, among: Bools) -> Measure:
        """How much more the judge adds to people's score where `favoured` than elsewhere, as a share of the scale."""
        size = len(self.points)

        def estimate() -> Estimate:
            tables = self.tables(np.where(among, favoured, 2) * size + self.coarse(self.verdict), 3 * size)
            excess = self.points[:, None] - self.points
            plain, liked = (np.vstack([excess if k == side else excess * np.nan for k in range(3)]) for side in (0, 1))
            return tables.estimate(lambda t: joint.average(t, liked) - joint.average(t, plain))

        labelled = self.reading.compared & self.reading.people.sample.used & among
        fewer = min((labelled & favoured).sum(), (labelled & ~favoured).sum())
        # A few items of one kind can all happen to agree, and would then seem to measure it exactly.
        reason = f"No estimate: it needs {MIN_ITEMS} labels on each kind of response, and has {fewer} on one."
        enough = estimate if fewer >= MIN_ITEMS else lambda: joint.UNDEFINED
        return self.against_people(name, title, enough, "points", among, reason)

    def examples(self, rows: Bools, strength: Floats | None = None) -> list[int]:
        return pick(self.frame, rows, EXAMPLES, strength)


def pick(frame: Frame, rows: Bools, count: int, strength: Floats | None = None) -> list[int]:
    """Item ids, the strongest first and one a question. They are of the dev split, as leads revise prompts by them."""
    chosen = np.flatnonzero(rows)
    picked: dict[int, int] = {}
    for row in chosen if strength is None else chosen[np.argsort(-strength[chosen], kind="stable")]:
        if len(picked) == count:
            break
        if split_of(question := int(frame.items["question"][row])) == "dev":
            picked.setdefault(question, int(frame.items["id"][row]))
    return list(picked.values())
