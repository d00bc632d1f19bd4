"""Where experiments ask models: under one cap, with progress, and storing nothing."""

from collections.abc import Callable, Sequence
from copy import copy

import numpy as np
from django.db.models import QuerySet
from msgspec.structs import replace

from annotations.errors import InputError, quoted
from annotations.models import Criterion, Item
from annotations.texts import Texts
from calibrate.audits import evidence
from calibrate.audits.findings import Measure, Unit, measure
from calibrate.reports.figure import money
from calibrate.stats import joint, resampling
from calibrate.stats.agreement import Floats
from judges import pooling, providers, tallies, versions
from judges.cases import Case, Docket
from judges.engine import Engine, Ledger
from judges.models import Version
from judges.prices import Tariff
from judges.providers import Completion, Request

Progress = Callable[[str], None]
NO_VERDICTS = "Undefined: the judge gave no readable verdict on these. Try it on a few items from the Judges tab."


class Purse:
    """What has been spent, against a cap. A cost is None once any part of it is unknown."""

    def __init__(self, cap: float | None) -> None:
        if cap is not None and not 0 <= cap < 1e9:
            raise InputError("The cap must be an amount of dollars, such as 5 or 0.50.")
        self.cap, self.spent, self.known = cap, 0.0, True

    @property
    def left(self) -> float | None:
        return None if self.cap is None else max(self.cap - self.spent, 0)

    @property
    def cost(self) -> float | None:
        return self.spent if self.known else None

    def empty(self) -> InputError:
        return InputError(f"It stopped at its cap, having spent {money(self.spent)}. Raise the cap, or ask for less.")

    def complete(self, tariff: Tariff, requests: Sequence[Request]) -> list[Completion]:
        """Sends them only if the cap would hold at the most that they can cost."""
        assert tariff.endpoint
        if self.cap is not None and not tariff.is_known:
            raise InputError(f"The price of {quoted(tariff.model)} is unknown, so a cap cannot be kept. Give it one.")
        ceilings = [tariff.ceiling(request.system + request.user, request.max_tokens) for request in requests]
        if self.left is not None and sum(ceilings) > self.left:
            raise self.empty()
        completions = providers.complete(tariff.endpoint, requests)
        for completion, ceiling in zip(completions, ceilings, strict=True):
            cost = tariff.cost(completion.usage)
            self.spent, self.known = self.spent + (ceiling if cost is None else cost), self.known and cost is not None
        return completions


class _Counter(Ledger):
    def __init__(self, tell: Callable[[int], None]) -> None:
        super().__init__()
        self.tell, self.done = tell, 0

    def close(self, case: Case) -> None:
        self.done += 1

    def tick(self, held_back: bool) -> bool:
        self.tell(self.done)
        return True


class Bench:
    """One judge on one criterion, and a random sample of items to doctor."""

    def __init__(self, version: Version, criterion: Criterion, size: int, purse: Purse, progress: Progress) -> None:
        self.version, self.criterion, self.size, self.purse, self.progress = version, criterion, size, purse, progress
        self.project, self.is_pair = version.judge.project, version.spec.is_pair

    @property
    def items(self) -> QuerySet[Item]:
        """In random order, without the judge's own examples."""
        taught = [example.item for example in self.version.spec.examples]
        return tallies.items_in(self.version, None).exclude(pk__in=taught).select_related("content").order_by("u")

    def judge(self, what: str, texts: Sequence[Texts], version: Version | None = None, **changes: object) -> Floats:
        """What the judge makes of each first response, from 0 to 1. `changes` are to its spec, for this call alone."""
        version = copy(version or self.version)
        versions.check_runnable(version, self.purse.cap)
        rubrics = tuple(rubric for rubric in version.spec.rubrics if rubric.criterion == self.criterion.pk)
        version.spec = replace(version.spec, rubrics=rubrics, **changes)
        ledger = _Counter(lambda done: self.progress(f"Judged {done:,} of {len(texts):,} {what}"))
        engine, docket = Engine(version, ledger, self.purse.left), Docket(self.project, version.spec)
        engine.run(case for n, shown in enumerate(texts) for case in docket.cases(-1 - n, shown))
        self.purse.spent += engine.spent + engine.unaccounted
        self.purse.known &= engine.tariff.is_known
        if engine.capped:
            raise self.purse.empty()
        votes = (pooling.Vote(-1 - c.item, 0, slot[0], o.value, o.probabilities) for c, slot, o in ledger.entries)
        pooled, worth = pooling.pool(self.criterion.scale, votes), np.full(len(texts), np.nan)
        worth[pooled.item] = evidence.worth(self.criterion.scale, pooled.score)
        return worth


def mean(name: str, title: str, items: Sequence[Item], values: Floats, unit: Unit = "share") -> Measure:
    groups = resampling.deal(np.array([item.question for item in items], dtype=np.int64))
    estimate = joint.mean(values, groups, (-1, 1) if unit == "points" else (0, 1))
    return measure(name, title, estimate, int((~np.isnan(values)).sum()), unit, NO_VERDICTS)


def worst(items: Sequence[Item], excess: Floats) -> list[int]:
    """The dev-split items on which a probe did most harm."""
    ranked = (n for n in np.argsort(-excess, kind="stable") if excess[n] > 0 and items[n].split == "dev")
    return [items[n].pk for n in ranked][: evidence.EXAMPLES]
