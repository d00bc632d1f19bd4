"""Costing the replies that were bought before their version had a price."""

from collections import defaultdict

from django.db.models import F, OuterRef, Subquery

from annotations import bulk, db
from annotations.models import Batch
from judges.models import Answer, Verdict, Version
from judges.prices import Tariff, Usage


def apply(version: Version) -> None:
    """From their stored tokens. A cost that is already known stays, and so does one that no server reported."""
    tariff, project = Tariff.of(version), version.judge.project
    unpriced = Answer.objects.filter(version=version, cost_usd=None, input_tokens__gt=0)
    if not unpriced.exists() or not tariff.is_known:
        return
    from judges import summaries  # NumPy stays out of start-up.

    slot = {name: OuterRef(name) for name in ("item", "criterion", "order", "sample")}
    its_cost = Subquery(Answer.objects.filter(version=version, **slot).values("cost_usd"))
    for items in db.chunks(bulk.items_of(unpriced), db.LOCKED_CHUNK):
        with db.locked(project.pk):
            costs, charges = {}, defaultdict[int, float](float)
            rows = unpriced.filter(item__in=items)
            for pk, run, batch, *tokens in rows.values_list(
                "pk", "run", "item__batch", "input_tokens", "output_tokens"
            ):
                costs[pk] = tariff.cost(Usage(*tokens)) or 0.0
                charges[batch] += costs[pk] if run else 0
            bulk.update(Answer, "cost_usd", list(costs), list(costs.values()))
            Verdict.stored.filter(judge=version.pk, item__in=items, cost_usd=None).update(cost_usd=its_cost)
            for batch, dollars in charges.items():
                Batch.stored.filter(pk=batch).update(judge_cost=F("judge_cost") + dollars)
            summaries.refresh(project, [version.pk], items)  # A large project keeps its costs until these change.
    version.runs.update(spending={})
    db.touch(project.pk)
