"""What a budget in dollars has left for a judge. It pays for a batch's runs and its labels together."""

from math import floor

from django.utils import timezone

from annotations import budget
from annotations.budget import Budget
from annotations.models import Batch, Project, Task
from calibrate.reports.figure import money
from judges.prices import Tariff
from judges.tallies import Estimate


def dollars(project: Project) -> float | None:
    """Each batch's budget, if that is a sum of money."""
    found = Budget.parse(project.budget)
    return found.amount if found and found.unit == "dollars" else None


def _label_price(batch: Batch) -> float:
    pace = batch.seconds / batch.tasks_done if batch.tasks_done else budget.ASSUMED_SECONDS
    return budget.cost(batch.project, 1, pace) or 0.0


def left(batch_id: int) -> float:
    """As of now, with the items that people have open counted as labelled. Infinite with no budget in dollars."""
    batch = Batch.stored.select_related("project").get(pk=batch_id)
    if (whole := dollars(batch.project)) is None:
        return float("inf")
    held = Task.objects.filter(annotator__project=batch.project, expires__gt=timezone.now(), batch=batch).count()
    return max(0.0, whole - batch.judge_cost - (batch.tasks_done + held) * _label_price(batch))


def outlook(project: Project, estimate: Estimate) -> str:
    """What the run would leave for people."""
    batches = list(project.batches.filter(name__in=estimate.batches))
    if dollars(project) is None or not batches or not estimate.calls_high or estimate.cost_high == 0:
        return ""
    if estimate.cost_low is None or estimate.cost_high is None:
        return "The budget cannot count it until the judge has prices."
    room = sum(left(batch.pk) for batch in batches)
    if estimate.cost_high >= room:
        return f"The budget has {money(room)} left. The run stops there, which would leave nothing for labels."
    rest, each = room - estimate.cost_high, _label_price(batches[0])
    labels = f": about {floor(rest / each):,} labels" if each else ""
    return f"The budget has {money(room)} left, so people should get {money(rest)} or more{labels}."


def binds(project: Project, tariff: Tariff, max_cost: float | None) -> bool:
    """A run's own cap takes the budget's place, so that a spent batch can still be judged on purpose."""
    return max_cost is None and dollars(project) is not None and tariff.is_known
