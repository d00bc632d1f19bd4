"""How good the judged models are: the judge's own figure beside the estimate of what people would say."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import msgspec
import numpy as np

from annotations import projects
from annotations.models import Batch, Criterion, Project
from annotations.scales import Kind
from calibrate.reports.agreement import UNMEASURED, Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.routing import choices
from calibrate.routing.evidence import Facts
from calibrate.stats import estimator, ranking, rates
from calibrate.stats.estimator import MISSING
from calibrate.stats.rates import Drawn
from calibrate.stats.resampling import Bools, Ints
from judges.models import Judge

MAX_MODELS, MAX_SLICES, MAX_SLICED_MODELS = 50, 20, 12
"""Beyond these, the commonest models and categories and the newest batches are shown."""
NAMES = {Kind.PAIR: "win_rate", Kind.PASS_FAIL: "pass_rate", Kind.ORDERED: "mean_score"}
MOSTLY_ASKED = 0.95
"""Below this share of the items, a judge's figure and people's are about different things."""
_PARTLY_ASKED = "No estimate: the judge was run on {:,} of these {:,} items. Run it on the rest, or choose a batch."
_NO_VERDICT = "Undefined: the judge has no verdict on these items."
_NO_LABEL = "Undefined: none of these items has an agreed label."


class Standing(msgspec.Struct):
    """One model on one set of items. With no model names, `model` is None: all responses, or every response a."""

    model: str | None
    judge: Figure
    people: Figure
    gap: Figure  # The judge's less people's.
    rating: Figure | None = None
    judge_rating: Figure | None = None

    @property
    def sides(self) -> list[tuple[Figure, str]]:
        return [(self.people, "people"), (self.judge, "judge")]


class Duel(msgspec.Struct):
    """For pairs, the first model's chance against the second; otherwise its figure less the second's."""

    first: str
    second: str
    figure: Figure
    winner: str | None  # Only where the interval rules out a draw.


class Slice(msgspec.Struct):
    name: str
    items: int
    standings: list[Standing]


class Results(msgspec.Struct):
    standings: list[Standing]  # The best first.
    duels: list[Duel] = []
    rank_agreement: Figure | None = None
    score_error: Figure | None = None
    batches: list[Slice] = []
    categories: list[Slice] = []
    notes: list[str] = []


@dataclass(frozen=True)
class _Rated:
    standing: Standing
    judge: Drawn | None  # None if its verdicts are no sample.
    people: Drawn | None  # None until the audit supports an interval.


def _telling(frame: Frame) -> Bools:
    """The items that say something of a model. One with no name does not, nor does a model against itself."""
    return frame.facts.model_a != frame.facts.model_b


class _Board:
    """The models on some of a reading's items."""

    def __init__(self, reading: Reading, rows: Ints, limit: int, category: str | None = None) -> None:
        self.reading, self.rows, self.limit, self.category = reading, rows, limit, category
        self.facts, self.pairs = reading.frame.facts[rows], reading.scale.kind == Kind.PAIR
        self.name, values = NAMES[reading.scale.kind], reading.scale.values
        self.worth = np.array(values, float) if reading.scale.is_ordered else np.linspace(1, 0, len(values))
        first, second = self.facts.model_a, self.facts.model_b
        self.rated: dict[int, _Rated] = {}
        for model in range(min(len(self.facts.models), limit)) if _telling(reading.frame).any() else [-1]:
            own = np.flatnonzero((first == model) != (second == model)) if model >= 0 else np.arange(len(rows))
            if len(own):
                self.rated[model] = self._rate(model, rows[own], (second[own] == model) & (model >= 0))

    def _figure(self, name: str, model: str | None = None) -> Figure:
        return msgspec.structs.replace(self.reading.figure(name), model=model, category=self.category)

    def _rate(self, model: int, rows: Ints, second: np.ndarray) -> _Rated:
        reading, name = self.reading, self.facts.models[model] if model >= 0 else None
        verdict, human = (
            rates.towards(said[rows], second) for said in (reading.verdicts.verdict, reading.people.label)
        )
        sample = reading.people.sample[rows]
        judge, judged = (
            rates.by_judge(sample.group, verdict, self.worth, 2 * model + 3),
            int((verdict != MISSING).sum()),
        )
        own = self._figure(f"judge_{self.name}", name).measured(judge.estimate, judged, _NO_VERDICT)
        figure, gap, people = self._figure(self.name, name), self._figure(f"{self.name}_gap", name), None
        n, audit = int((sample.used & (human != MISSING)).sum()), sample.peak_audit
        complete = sample.used.mean() >= estimator.NEARLY_ALL
        if complete or audit >= estimator.INTERVAL_FROM:
            # Verdicts that exist because an item was labelled cannot stand for the others.
            guide = np.full_like(verdict, MISSING) if reading.follows_labels else verdict
            people = rates.by_people(sample, guide, human, self.worth, reading.scale.is_ordered, 2 * model + 4)
            figure = figure.measured(people.estimate, n, _NO_LABEL)
            gap = gap.measured((judge - people).estimate, n, _NO_LABEL if judged else _NO_VERDICT)
        if not complete and (audit < reading.audit_needed or sample.unmeasured):
            why = f"No estimate yet: it needs {reading.audit_needed} labels on randomly chosen items, and has {audit}."
            why = why if audit < reading.audit_needed else UNMEASURED.format(sample.unmeasured)
            figure, gap = figure.withheld(n, why), gap.withheld(n, why)
        if judged and (asked := reading.verdicts.judged[rows]).mean() < MOSTLY_ASKED:
            gap = self._figure(gap.name, name).withheld(n, _PARTLY_ASKED.format(asked.sum(), len(rows)))
        if reading.follows_labels:
            own, gap = (self._figure(f.name, name).withheld(f.n, str(reading.obstacle)) for f in (own, gap))
        people = people if people and np.isfinite(people.value) else None
        return _Rated(Standing(name, own, figure, gap), None if reading.follows_labels else judge, people)

    @property
    def standings(self) -> list[Standing]:
        return [rated.standing for rated in self.rated.values()]

    def _meetings(self, facts: Facts) -> np.ndarray:
        """How often each two models meet in these items, by their numbers. The last row is for all other names."""
        size = self.limit + 1
        first, second = (np.minimum(models, self.limit) % size for models in (facts.model_a, facts.model_b))
        met = np.bincount(first * size + second, minlength=size**2).reshape(size, size)
        return (met + met.T) * (1 - np.eye(size))

    @cached_property
    def games(self) -> np.ndarray:
        return self._meetings(self.facts)[np.ix_(list(self.rated), list(self.rated))]

    @cached_property
    def counted(self) -> Facts:
        """Of the items whose labels are behind people's figures."""
        return self.facts[(self.reading.people.sample.used & self.reading.settled)[self.rows]]

    def merits(self, side: str) -> dict[int, Drawn]:
        """What orders the models, by `side`, "judge" or "people": the rate or, for pairs, the strength."""
        found = {m: d for m, rated in self.rated.items() if (d := getattr(rated, side)) and np.isfinite(d.value)}
        if not self.pairs:
            return found
        if len(found) < 2:
            return {}
        first, second = (np.isin(models, list(found)) for models in (self.facts.model_a, self.facts.model_b))
        if len(found) < len(self.rated) or (first != second).any():
            # Strengths come from the games among these models alone, so that a rare one does not hold up the rest.
            return _Board(self.reading, self.rows[first & second], self.limit).merits(side)
        if not ranking.connected(self.games):
            return {}
        return dict(zip(found, ranking.drawn_strengths(self.games, list(found.values())), strict=True))

    def ranked(self) -> Results:
        judge, people = self.merits("judge"), self.merits("people")
        estimated = all(standing.people.value is not None for standing in self.standings)
        for model, rated in self.rated.items() if self.pairs else ():
            standing = rated.standing
            if model in judge:
                rating = judge[model].through(ranking.rating).estimate
                standing.judge_rating = self._figure("judge_rating", standing.model).measured(
                    rating, standing.judge.n, ""
                )
            if model in people and estimated:
                rating = people[model].through(ranking.rating).estimate
                standing.rating = self._figure("rating", standing.model).measured(rating, standing.people.n, "")
        order = sorted(self.rated, key=lambda model: -judge[model].value if model in judge else np.inf)
        known = {m: merit.value for m, merit in people.items() if self.rated[m].standing.people.value is not None}
        if len(known) > 1:
            order.sort(key=lambda model: -known.get(model, -np.inf))
        results = Results([self.rated[model].standing for model in order])
        if 1 < len(known) < len(order):
            results.notes.append("Models with too few labels to be ranked as people would rank them come last.")
        met, compared = self._meetings(self.counted), combinations([m for m in order if m in people], 2)
        results.duels = [self._duel(a, b, people, int(met[a, b])) for a, b in compared]
        alike = all(standing.gap.value is not None for standing in self.standings)
        if alike and len(order) > 1 and len(people) == len(judge) == len(order):
            n = len(self.counted.question)
            agreeing = ranking.agreement([judge[m] for m in order], [people[m] for m in order])
            results.rank_agreement = self._figure("rank_agreement").measured(agreeing, n, "")
            gaps = np.array([(s.gap.value, s.gap.low, s.gap.high) for s in self.standings], dtype=float).T
            off = np.abs(gaps[0]), np.maximum(gaps[1], -gaps[2]).clip(0), np.abs(gaps[1:]).max(axis=0)
            value, low, high = np.mean(off, axis=1)
            results.score_error = self._figure(f"{self.name}_error").measured((value, low, high), n, _NO_VERDICT)
        if self.pairs and len(order) > 1 and not people and not ranking.connected(self.games):
            results.notes.append("There is no ranking: some models never meet the others, even through a common rival.")
        return results

    def _duel(self, a: int, b: int, merits: dict[int, Drawn], shared: int) -> Duel:
        """`shared` labelled items hold both models."""
        first, second, lead = self.rated[a], self.rated[b], merits[a] - merits[b]
        if self.pairs:
            alone = len(self.rated) == 2 and self.games[0, 1] == len(self.rows)
            lead = first.people if alone and first.people else lead.through(ranking.beats)
        names, sides = (self.facts.models[a], self.facts.models[b]), (first.standing.people, second.standing.people)
        n = sides[0].n + sides[1].n - shared
        figure = self._figure("duel_win_rate" if self.pairs else f"duel_{self.name}_gap", names[0])
        figure, draw = figure.measured(estimate := lead.estimate, n, _NO_LABEL), 0.5 * self.pairs
        if reason := sides[0].reason or sides[1].reason:
            return Duel(*names, figure.withheld(n, reason), None)
        return Duel(*names, figure, names[0] if estimate.low > draw else names[1] if estimate.high < draw else None)


def _by_category(reading: Reading) -> list[Slice]:
    facts = reading.frame.facts
    return [
        Slice(name, len(rows), _Board(reading, rows, MAX_SLICED_MODELS, name).standings)
        for level, name in enumerate(facts.categories[:MAX_SLICES] if len(facts.categories) > 1 else ())
        if len(rows := np.flatnonzero(facts.category == level))
    ]


def figures(reading: Reading, by_category: bool) -> list[Figure]:
    if reading.scale.kind not in NAMES:
        return []
    found = _Board(reading, np.arange(len(reading.frame)), MAX_MODELS).ranked()
    flat = [f for s in found.standings for f in (s.people, s.judge, s.gap, s.rating, s.judge_rating)]
    flat += [found.rank_agreement, found.score_error]
    if by_category:
        flat += [f for part in _by_category(reading) for s in part.standings for f in (s.people, s.judge)]
    return [figure for figure in flat if figure]


def _unjudged(frame: Frame, criterion: Criterion) -> Reading:
    return Reading(frame, criterion, Judge(project=frame.project))


def figures_without_a_judge(frame: Frame, criterion: Criterion) -> list[Figure]:
    found = figures(_unjudged(frame, criterion), by_category=True)
    return [figure for figure in found if figure.name in (*NAMES.values(), "rating")]


def results(project: Project, batch: str | None, criterion: str | None, judge: str | None) -> Results:
    frame = Frame(project, projects.find_batch(project, batch))
    asked = projects.find_criterion(project, criterion)
    seated = choices.judges_named(project, [judge])[0] if judge else choices.active_judge(project)
    reading = Reading(frame, asked, seated) if seated else _unjudged(frame, asked)
    if reading.scale.kind not in NAMES:
        return Results([], notes=["This criterion's values are categories with no order, so it cannot score a model."])
    found = _Board(reading, np.arange(len(frame)), MAX_MODELS).ranked()
    found.categories = _by_category(reading)
    batches = [] if frame.batch else list(Batch.objects.filter(project=project, size__gt=0))
    for shown in batches[:MAX_SLICES] if len(batches) > 1 else ():
        rows = np.flatnonzero(frame.items["batch"] == shown.pk)
        found.batches.append(Slice(shown.name, len(rows), _Board(reading, rows, MAX_SLICED_MODELS).standings))
    if 0 < (silent := int((~_telling(frame)).sum())) < len(frame):
        why = "no model, or the same one twice" if project.pairs else "no model"
        found.notes.append(f"These figures leave out the items that name {why}: {silent:,} of {len(frame):,}.")
    for count, limit, text in (
        (len(frame.facts.models), MAX_MODELS, "commonest of {} models are shown."),
        (len(frame.facts.categories), MAX_SLICES, "commonest of {} categories are shown."),
        (len(batches), MAX_SLICES, "newest of {} batches are shown. Choose an older one by name."),
    ):
        if count > limit:
            found.notes.append(f"The {limit} {text.format(count)}")
    return found
