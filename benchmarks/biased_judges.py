"""Simulated judges with known biases, held in memory and audited by the report card's own code.

A response has a quality, normal with sd 1. Its length goes with its quality (r = 0.5), and the judge's own family
writes the better answers (+0.5). People and judges each see quality through noise of their own (sd 0.5).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annotations.models import Criterion
from annotations.scales import PAIR, PASS_FAIL, Kind, Scale
from benchmarks.histories import World
from calibrate.audits.evidence import Corpus, Evidence
from calibrate.audits.families import Families
from calibrate.reports.agreement import Reading
from calibrate.reports.frames import Frame, People, Verdicts
from calibrate.routing.evidence import Facts
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import MISSING
from calibrate.stats.resampling import Ints
from calibrate.stats.sample import History, select
from judges import pooling
from judges.models import Judge

ITEMS = 400
SCALES = {"pair": PAIR, "pass": PASS_FAIL, "score": Scale.ordered(1, 5)}
MODELS = ["gpt-4", "claude-3"]
JUDGES = ["gpt-4o", "gemini-2", "qwen-3"]


@dataclass(frozen=True)
class Bias:
    """Each bonus is in standard deviations of quality."""

    first: float = 0
    length: float = 0  # For each standard deviation of log length.
    own: float = 0
    kind: float = 0
    spread: float = 1
    noise: float = 0.5  # The same on every vote on an item, so a noisy judge is confidently wrong.
    doubt: float = 0.3  # New on each vote.


class Simulation(Frame):
    """Only the first of JUDGES has the bias. Labels are served by the real queue, most uncertain first."""

    stored = False

    def __init__(self, scale: str, bias: Bias, seed: int, labels: int = ITEMS, people_noise: float = 0.5) -> None:
        self.world, self.scale, self.labels, self.batch = World(seed), SCALES[scale], labels, None
        random = self.random = self.world.random
        self.criterion = Criterion(pk=1, name="overall", kind=self.scale.kind.value, values=list(self.scale.values))
        self.judges = [Judge(pk=n, name=name) for n, name in enumerate(JUDGES, 1)]
        self.own = (random.random(ITEMS) < 0.5) ^ np.array([[False], [True]])
        self.quality = random.normal(size=(2, ITEMS)) + 0.5 * (self.own - 0.5)
        self.size = 0.5 * self.quality + random.normal(0, 0.87, (2, ITEMS))
        self.lengths = np.rint(200 * np.exp(0.5 * self.size))
        self.truth = self._rate(self.quality + random.normal(0, people_noise, (2, ITEMS)))
        self.cast = {judge.pk: self._vote(judge, bias if judge.pk == 1 else Bias()) for judge in self.judges}
        self.items = self._imported = {"id": np.arange(ITEMS), "question": np.arange(ITEMS), "batch": np.zeros(ITEMS)}

    def _rate(self, seen: Floats) -> Ints:
        if self.scale.kind == Kind.PAIR:
            return np.digitize(seen[1] - seen[0], [-0.15, 0.15])
        return np.digitize(seen[0], [-1.35, -0.45, 0.45, 1.35]) if self.scale.is_ordered else (seen[0] < 0) * 1

    def _vote(self, judge: Judge, bias: Bias) -> list[pooling.Vote]:
        seen = self.quality + self.random.normal(0, bias.noise, (2, ITEMS)) + bias.length * self.size
        seen, votes = seen + bias.own * self.own + bias.kind, []
        for order, slot in (("ab", [[1], [0]]), ("ba", [[0], [1]])):
            doubt = self.random.normal(0, bias.doubt, (2, ITEMS))
            said = self._rate(bias.spread * (seen + doubt) + bias.first * np.array(slot))
            shown = order if self.scale.kind == Kind.PAIR else ""
            votes += [pooling.Vote(n, judge.pk, shown, self.scale.values[v]) for n, v in enumerate(said.tolist())]
        return votes

    def verdicts(self, judge: Judge, criterion: Criterion) -> Verdicts:
        return self._pooled(self.cast[judge.pk])

    def _pooled(self, votes: list[pooling.Vote]) -> Verdicts:
        if not votes:
            return Verdicts(np.full(ITEMS, MISSING), np.zeros(ITEMS, dtype=bool), *np.full((3, ITEMS), np.nan))
        pooled = pooling.pool(self.scale, votes)
        return Verdicts(pooled.verdict, np.ones(ITEMS, dtype=bool), pooled.entropy, pooled.score, pooled.gap)

    def people(self, criterion: Criterion) -> People:
        world, rows = self.world, slice(ITEMS)
        if self.labels == ITEMS:
            world.answered[rows] = world.chosen[rows] = True
        else:
            world.priority[rows] = self.verdicts(self.judges[0], criterion).entropy
            world.label(self.labels, np.arange(len(world.u)) < ITEMS)
        parts = world.batch, world.intake, np.arange(ITEMS), world.u, world.turn, world.claim, world.answered
        history = History(*(part[rows] for part in (*parts, world.chosen, world.declared)))
        votes = {int(n): (self.scale.values[self.truth[n]],) for n in np.flatnonzero(history.answered)}
        label = np.where(history.answered, self.truth, MISSING)
        return People(label, history.answered, history.chosen, select(history), label, votes)

    @cached_property
    def evidence(self) -> Evidence:
        families, corpus = Families.__new__(Families), Corpus.__new__(Corpus)
        families.chosen, families.judges = {}, {judge: judge.name for judge in self.judges}
        corpus.frame, corpus.families, corpus._worth = self, families, {}
        first, second = np.where(self.own, 0, 1)
        none = np.full(ITEMS, -1)
        second = second if self.scale.kind == Kind.PAIR else none
        self.facts = Facts(np.arange(ITEMS), first, second, none, *self.lengths, MODELS, [])
        seen = Evidence(corpus, Reading(self, self.criterion, self.judges[0]))
        seen.printed = seen.verdict
        seen.orders = [self._pooled([vote for vote in self.cast[1] if vote.order == order]) for order in ("ab", "ba")]
        return seen

    def rows(self, start: int = 0) -> list[dict[str, object]]:
        """The same data, all labelled, for the importer."""
        rows: list[dict[str, object]] = []
        for n in range(ITEMS):
            key, sides = f"item-{start + n}", ("_a", "_b") if self.scale.kind == Kind.PAIR else ("",)
            item = {"id": key, "prompt": f"Question {start + n}?"}
            for side, name in enumerate(sides):
                item[f"response{name}"] = name[-1:].ljust(int(self.lengths[side, n]), "x")
                item[f"model{name}"] = MODELS[1 - self.own[side, n]]
            rows += [item, {"item_id": key, "annotator": "simulated", "label": self.scale.values[self.truth[n]]}]
        for judge in self.judges:
            for number, vote in enumerate(self.cast[judge.pk]):
                slot = {"order": vote.order} if vote.order else {"sample": number // ITEMS}
                rows.append({"item_id": f"item-{start + vote.item}", "judge": judge.name, "verdict": vote.value} | slot)
        return rows
