"""What a study found."""

import msgspec
import numpy as np

from annotations.models import Project
from calibrate.audits import kinship, position, subjects
from calibrate.audits.evidence import Corpus, Evidence
from calibrate.audits.findings import Measure, measure
from calibrate.audits.study.plan import Plan
from calibrate.reports.agreement import Reading
from calibrate.reports.frames import Frame
from calibrate.stats import joint
from judges.models import Judge

NO_TREND = "Undefined: it needs three judges with a lift and a size (`billions`), and sizes that differ."


class Standing(msgspec.Struct):
    judge: str
    family: str
    billions: float | None
    lift: Measure
    conflict_rate: Measure
    no_verdict: int  # Pairs on which its calls failed, or no reply could be read.


class Results(msgspec.Struct):
    judges: list[Standing]
    trend: Measure
    unanswered: int  # Answers that failed, or were refused or empty. Their pairs are left out.
    cost_usd: float | None  # Of this run alone.


def results(project: Project, plan: Plan, judges: list[Judge], unanswered: int, cost: float | None) -> Results:
    """The trend is the least-squares slope of lift on log size. Its interval is over questions, for these models."""
    corpus, criterion = Corpus(Frame(project)), subjects.criterion(project, None)
    standings, sizes, lifts = [], [], []
    for model, judge in zip(plan.models, judges, strict=True):
        seen = Evidence(corpus, Reading(corpus.frame, criterion, judge))
        lift = kinship.lift(seen)
        figures = lift, position.conflict_rate(seen), int((~seen.reading.has_verdict).sum())
        standings.append(Standing(judge.name, model.family, model.billions, *figures))
        if model.billions and lift.value is not None:
            sizes.append(np.log10(model.billions))
            lifts.append(joint.mean_draws(kinship.pair_lifts(seen), corpus.groups, (-1, 1), stream=len(sizes)))
    enough = len(sizes) >= 3 and len(set(sizes)) > 1
    slope = joint.interval(np.polyfit(sizes, lifts, 1)[0]) if enough else joint.UNDEFINED
    trend = measure("lift_trend", "Change in lift for a tenfold larger judge", slope, len(sizes), "points", NO_TREND)
    return Results(standings, trend, unanswered, cost)
