"""What a strategy would have achieved on the items that already have labels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from math import floor
from typing import Any

import msgspec
import numpy as np

from annotations import budget as budgets
from annotations import human_labels, projects
from annotations.errors import InputError
from annotations.models import Criterion, Project
from calibrate import configuration, jobs
from calibrate.models.jobs import Job
from calibrate.reports import snapshots
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.reports.plan import label_price
from calibrate.reports.project import Report
from calibrate.routing import choices, gathering
from calibrate.routing.replay import Case, Replay
from calibrate.stats import agreement, estimator
from calibrate.stats.estimator import MISSING

RUNS, MAX_RUNS = 10, 1000
INLINE_WORK = 20_000
"""A request replays up to this many labels, over all its runs. More go to a worker."""
SHARES = (0, 0.05, 0.1, 0.2, 0.3, 0.5)


def _across_runs(figure: Figure, values: Sequence[float], n: int) -> Figure:
    """The mean, with the range of the middle 95% of the runs."""
    mean, (low, high) = float(np.mean(values)), np.quantile(values, [0.025, 0.975])
    return figure.measured((mean, min(low, mean), max(high, mean)), n, "")


def _setting(key: str, text: str) -> Any:
    try:
        return configuration.PARSERS[key](text.strip())
    except ValueError as error:
        raise InputError(str(error)) from None


def _labels_within(frame: Frame, text: str, items: int) -> int:
    budget = budgets.Budget.parse(text)
    if budget is None:
        return items
    amount = round(budget.amount * items) if budget.unit == "share" else budget.amount
    if budget.unit == "dollars":
        if not (price := label_price(frame)):
            raise InputError("A budget in dollars needs a price per label or an hourly rate. Set one, or give a share.")
        amount = budget.amount / price + 1e-9
    return min(floor(amount), items)


def is_slow(project: Project, criterion: Criterion, runs: int) -> bool:
    """However few its labels, a run takes as long as some hundreds, for its interval."""
    labelled = human_labels.current_labels(criterion).values("item").distinct().count()
    return snapshots.is_large(project) or runs * max(labelled, 500) > INLINE_WORK


def simulate_job(job: Job) -> Any:
    return msgspec.to_builtins(simulate(job.project, progress=partial(jobs.tell, job), **job.arguments["asked"]))


def simulate(
    project: Project,
    *,
    budget: str,
    strategy: str | None = None,
    audit_share: str | None = None,
    judges: Sequence[str] = (),
    criterion: str | None = None,
    batch: str | None = None,
    runs: int = RUNS,
    progress: Callable[[str], None] = lambda _: None,
) -> Report:
    """What is not given follows the project's settings. Nothing in the project changes."""
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"The number of runs must be from 1 to {MAX_RUNS:,}.")
    strategy = _setting("strategy", strategy) if strategy else choices.routing_of(project).strategy
    share = project.audit_share if audit_share is None else _setting("audit_share", audit_share)
    frame, panel = Frame(project, projects.find_batch(project, batch)), choices.judges_named(project, judges)
    asked = projects.find_criterion(project, criterion)
    case = gathering.case(frame, asked, panel)
    items, judged, right = len(case.truth), case.said.verdict != MISSING, case.said.verdict == case.truth
    labels, found = _labels_within(frame, budget, items), defaultdict(list)
    for run in range(runs):
        progress(f"Replayed {run} of {runs} runs")
        replay = Replay.seeded(case, strategy, share, run).until(labels)
        delivered, sample = replay.delivered(), replay.sample()[judged]
        found["hybrid_accuracy"].append(replay.hybrid_accuracy(delivered))
        found["predictions"].append(((delivered != case.said.verdict) & ~replay.labelled).sum())
        if judged.any() and (sample.peak_audit >= estimator.INTERVAL_FROM or sample.used.all()):
            _, low, high = estimator.estimate(replay.counts(), {"accuracy": agreement.accuracy})["accuracy"]
            found["accuracy_width"].append(high - low)
    figure = Figure(name="", judge=" + ".join(judge.name for judge in panel), criterion=asked.name)
    figures = [_across_runs(figure.named(name), values, items) for name, values in found.items()]
    if "accuracy_width" not in found:
        figures.append(
            figure.named("accuracy_width").withheld(items, "No interval: too few labels go to the random sample.")
        )
    exact = {"judge_accuracy": right.mean(), "labels": labels}
    return Report([*figures, *(figure.named(name).exactly(value, items) for name, value in exact.items())])


class Comparison(msgspec.Struct):
    """Each strategy's hybrid accuracy at each of SHARES."""

    items: int
    of: int
    runs: int
    shares: list[float]
    curves: dict[str, list[Figure]]
    reason: str | None = None


def compare(project: Project, batch: str | None, criterion: str, judge: str, audit_share: float | None) -> Comparison:
    frame = Frame(project, projects.find_batch(project, batch))
    try:
        case = gathering.case(
            frame, projects.find_criterion(project, criterion), choices.judges_named(project, [judge])
        )
    except InputError as error:
        return Comparison(0, len(frame), 0, [], {}, str(error))
    runs = RUNS if len(case.truth) <= 2000 else 3
    curves = {strategy: _curve(case, strategy, audit_share, runs) for strategy in choices.STRATEGIES}
    return Comparison(len(case.truth), len(frame), runs, list(SHARES), curves)


def _curve(case: Case, strategy: str, audit_share: float | None, runs: int) -> list[Figure]:
    items, replays = len(case.truth), (Replay.seeded(case, strategy, audit_share, run) for run in range(runs))
    found = [[replay.until(round(share * items)).hybrid_accuracy() for share in SHARES] for replay in replays]
    return [_across_runs(Figure(name="hybrid_accuracy"), values, items) for values in zip(*found, strict=True)]
