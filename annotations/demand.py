"""What each item still needs from people. `Item.wanted` and `Item.standing` store it, for the queue to index."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from annotations import db, sql
from annotations.human_labels import HumanLabel, settle
from annotations.models import Criterion, Item, Label, Project, Task

MAX_SKIPS = 3
"""An item that this many people have skipped is offered to nobody else."""
_UNLABELLED = HumanLabel(None, False, (), frozenset())


@dataclass(frozen=True)
class Demand:
    criteria: list[Criterion]
    labels_per_item: int
    overlap: float
    set_aside: set[int]

    @classmethod
    def of(cls, project: Project) -> "Demand":
        """The project's settings, cut to what the people who have started labelling can supply."""
        known = "SELECT id, set_aside FROM annotations_annotator WHERE project_id = %s AND (active OR set_aside)"
        people = sql.rows(known, project.pk)
        set_aside = {pk for pk, aside in people if aside}
        team = len(people) - len(set_aside)
        criteria = sql.fetch(Criterion, f"project_id = %s AND {sql.PUBLISHED} ORDER BY id", project.pk)
        return cls(criteria, max(1, min(project.labels_per_item, team)), project.overlap * (team > 1), set_aside)

    @property
    def labels_an_item(self) -> float:
        """On average."""
        return max(self.labels_per_item, 1 + self.overlap)

    def wanted(self, said: list[HumanLabel], *, u: float, picked: bool, claimed: bool, asked: int) -> int | None:
        """How many more people should label it; None if it waits to be picked. `said` has one entry a criterion."""
        if said and all(human.ruled for human in said):
            return 0
        labels = min((len(human.votes) for human in said), default=0)
        if not picked and labels:  # Imported labels stand, unless a lead asks for more.
            return max(0, asked - labels)
        if not picked and not claimed:
            return None
        # The low digits of u are a third random number, unrelated to the order in which items are served.
        overlaps = labels > 0 and (u * 2**24) % 1 < self.overlap
        return max(0, max(self.labels_per_item, 1 + overlaps, asked) - labels)


_held: ContextVar[tuple[Project, Demand] | None] = ContextVar("held", default=None)


@contextmanager
def held(project_id: int) -> Iterator[tuple[Project, Demand]]:
    """The project's lock and its demand. Nested calls share the outer one's, so that a label and the next lease can
    take one transaction. Nothing inside may change the project's settings or team.
    """
    if (outer := _held.get()) and outer[0].pk == project_id:
        yield outer
        return
    with db.locked(project_id) as project:
        token = _held.set(both := (project, Demand.of(project)))
        try:
            yield both
        finally:
            _held.reset(token)


def _standing(said: list[HumanLabel], *, flagged: bool, skipped: bool, complete: bool) -> str:
    """A split is not yet a dispute while more labels are on their way."""
    unruled = [human for human in said if not human.ruled]
    if any(flagged or (human.disputed and complete) or (skipped and not human.votes) for human in unruled):
        return Item.Standing.DISPUTED
    if any(len(set(human.votes)) > 1 for human in unruled):
        return Item.Standing.DIVIDED
    return Item.Standing.FIRM if said and all(len(human.votes) > 1 for human in unruled) else ""


def recount(demand: Demand, item_ids: list[int]) -> None:
    """Sets `wanted` and `standing` on a chunk of items. The caller holds the project's lock."""
    given, skips, flagged = defaultdict(list), Counter[int](), set()
    ids = sql.marks(item_ids)
    labels = f"""SELECT item_id, criterion_id, annotator_id, value, source FROM annotations_label
        WHERE item_id IN ({ids}) AND "current" AND {sql.PUBLISHED}"""
    for item, criterion, person, value, source in sql.rows(labels, *item_ids):
        if person not in demand.set_aside:
            given[item, criterion].append((value, source))
    tasks = f"""SELECT item_id, annotator_id, state, flagged FROM annotations_task
        WHERE item_id IN ({ids}) AND state IN ('done', 'skipped')"""
    for item, person, state, flag in sql.rows(tasks, *item_ids):
        if person not in demand.set_aside:
            skips[item] += state == Task.State.SKIPPED
            flagged.update([item] * flag)

    scales = [(criterion.pk, criterion.scale) for criterion in demand.criteria]
    changes = defaultdict(list)
    items = (
        f"SELECT id, u, turn, claim, asked, wanted, standing FROM annotations_item WHERE id IN ({ids}) AND purged = 0"
    )
    for pk, u, turn, claim, asked, *before in sql.rows(items, *item_ids):
        said = [settle(scale, given[pk, key]) if (pk, key) in given else _UNLABELLED for key, scale in scales]
        wanted = demand.wanted(said, u=u, picked=turn is not None, claimed=claim is not None, asked=asked)
        wanted = 0 if skips[pk] >= MAX_SKIPS else wanted
        after = (wanted, _standing(said, flagged=pk in flagged, skipped=skips[pk] > 0, complete=not wanted))
        if after != tuple(before):
            changes[after].append(pk)
    for (wanted, standing), pks in changes.items():
        change = f"UPDATE annotations_item SET wanted = %s, standing = %s WHERE id IN ({sql.marks(pks)})"
        sql.run(change, wanted, standing, *pks)


def recount_items(project: Project, item_ids: Iterable[int]) -> None:
    for chunk in db.chunks(item_ids, db.LOCKED_CHUNK):
        with held(project.pk) as (_, demand):
            recount(demand, chunk)


def recount_project(project: Project) -> None:
    """Follows a change of criteria, overlap or team."""
    started = Item.objects.filter(batch__project=project, wanted__isnull=False).values_list("pk", flat=True)
    labelled = Label.objects.filter(criterion__project=project, current=True).values_list("item", flat=True)
    recount_items(project, sorted({*started, *labelled}))
    db.touch(project.pk)
