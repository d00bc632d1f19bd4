"""How many more labels each item wants. `Item.wanted` stores the answer, so that the queue can index it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from annotations import db
from annotations.models import Criterion, Item, Label, Project, Task

MAX_SKIPS = 3
"""An item that this many people have skipped is offered to nobody else."""


@dataclass(frozen=True)
class Demand:
    criteria: list[Criterion]
    labels_per_item: int
    overlap: float

    @classmethod
    def of(cls, project: Project) -> "Demand":
        """The project's settings, cut to what the people who have started labelling can supply."""
        team = project.annotators.filter(user__isnull=False).count()
        criteria = list(Criterion.objects.filter(project=project))
        return cls(criteria, max(1, min(project.labels_per_item, team)), project.overlap if team > 1 else 0)

    def wanted(self, *, u: float, reached: bool, labels: int, skips: int) -> int | None:
        """`labels` counts the people on the least-labelled criterion; `reached`, whether the queue has got here."""
        if not reached:
            return 0 if labels else None
        if skips >= MAX_SKIPS:
            return 0
        # The low digits of u are a third random number, unrelated to the order in which items are served.
        second_opinion = labels > 0 and (u * 2**24) % 1 < self.overlap
        return max(0, max(self.labels_per_item, 2 if second_opinion else 1) - labels)


def recount(demand: Demand, item_ids: list[int]) -> None:
    """Sets `wanted` on a chunk of items. The caller holds the project's lock."""
    labels = Counter(Label.objects.filter(item__in=item_ids, current=True).values_list("item", "criterion"))
    skips = Counter(Task.objects.filter(item__in=item_ids, state=Task.State.SKIPPED).values_list("item", flat=True))
    changes = defaultdict(list)
    for pk, u, turn, claim, before in Item.stored.filter(pk__in=item_ids).values_list(
        "pk", "u", "turn", "claim", "wanted"
    ):
        least = min((labels[pk, criterion.pk] for criterion in demand.criteria), default=0)
        # Imported labels satisfy an item that the targeted walk merely passed.
        reached = turn is not None or (claim is not None and not least)
        after = demand.wanted(u=u, reached=reached, labels=least, skips=skips[pk])
        if after != before:
            changes[after].append(pk)
    for wanted, pks in changes.items():
        Item.stored.filter(pk__in=pks).update(wanted=wanted)


def recount_items(project: Project, item_ids: Iterable[int]) -> None:
    for chunk in db.chunks(item_ids):
        with db.locked(project.pk) as current:
            recount(Demand.of(current), chunk)


def recount_project(project: Project) -> None:
    """Follows a change of criteria, overlap or team."""
    started = Item.objects.filter(batch__project=project, wanted__isnull=False)
    recount_items(project, list(started.values_list("pk", flat=True)))
