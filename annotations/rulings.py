"""A lead's word on an item: settling a dispute, correcting a label, or asking for another."""

from collections.abc import Mapping

from django.db.models import Q, QuerySet
from django.utils import timezone

from annotations import activity, db
from annotations.demand import held, recount
from annotations.errors import InputError, quoted
from annotations.labelling import check_not_archived
from annotations.models import Annotator, Item, Label, Project, Task, User


def disputes(project: Project, *, majorities: bool = False) -> QuerySet[Item]:
    """Items that wait for a lead and, with `majorities`, those on which a plurality outvoted someone."""
    standings = [Item.Standing.DISPUTED, *[Item.Standing.DIVIDED] * majorities]
    batches = list(project.batches.all())
    return Item.objects.filter(Q(standing__gt=""), standing__in=standings, batch__in=batches).order_by("pk")


def rule(
    item: Item, lead: User, values: Mapping[str, str], *, saw_verdict: bool = False, seconds: float | None = None
) -> None:
    """Sets the item's human label on the named criteria. The votes, and any earlier ruling, stay in the history."""
    with held(item.batch.project_id) as (project, demand):
        person = _person(project, lead, item)
        criteria = {criterion.name: criterion for criterion in demand.criteria}
        for name, value in values.items():
            if name not in criteria or value not in criteria[name].values:
                raise InputError(f"{quoted(value)} is not a value of {quoted(name)}. Reload the page, and try again.")
        standing = Label.stored.filter(item=item, current=True, source__in=Label.BY_LEAD)
        ruled = {label.criterion_id: label.value for label in standing.order_by("pk")}
        changed = {name: value for name, value in values.items() if ruled.get(criteria[name].pk) != value}
        for name, value in changed.items():
            # Once a ruling stands, its maker has been shown the verdict.
            source = Label.Source.CORRECTION if saw_verdict or criteria[name].pk in ruled else Label.Source.RULING
            standing.filter(criterion=criteria[name], source=source).update(current=False)
            fields = {"value": value, "source": source, "rubric": project.rubric}
            share = seconds and seconds / len(changed)
            Label.stored.create(item=item, criterion=criteria[name], annotator=person, seconds=share, **fields)
            verb = "Corrected" if source == Label.Source.CORRECTION else "Settled"
            activity.record(project, lead, f"{verb} item {quoted(item.key)} as {quoted(value)} on {quoted(name)}.")
        recount(demand, [item.pk])
        db.touch(project.pk)


def ask_again(item: Item, lead: User) -> None:
    """Queues the item for one more blind label, from someone who has neither labelled it nor seen the verdict."""
    with held(item.batch.project_id) as (project, demand):
        _person(project, lead, item)
        labels = Label.objects.filter(item=item, current=True).exclude(annotator__in=demand.set_aside)
        if labels.filter(source__in=Label.BY_LEAD).exists():
            raise InputError(
                "A lead has ruled on this item, so another label would change nothing. Correct it instead."
            )
        Item.stored.filter(pk=item.pk).update(asked=labels.values("annotator").distinct().count() + 1)
        recount(demand, [item.pk])
        activity.record(project, lead, f"Asked for another label on item {quoted(item.key)}.")


def _person(project: Project, lead: User, item: Item) -> Annotator:
    """The lead as an annotator, whom the queue will never offer this item, since they have seen others' labels."""
    check_not_archived(project)
    item.refresh_from_db(fields=["purged", "wanted"])
    if item.purged:
        raise InputError("This item's texts have been erased, so nobody can judge it.")
    if item.wanted is None and not item.labels.filter(current=True).exists():
        raise InputError("Nobody has labelled this item yet. Its first label must be blind, so leave it to the queue.")
    person, _ = Annotator.objects.get_or_create(project=project, user=lead, defaults={"name": lead.email})
    if person.set_aside:
        raise InputError("Your own labels are set aside, so this would not count. Restore them under Team.")
    task = {"batch": item.batch, "swapped": False, "served": timezone.now(), "rubric": project.rubric}
    mine, _ = Task.objects.get_or_create(item=item, annotator=person, defaults=task)
    if mine.state in (Task.State.OPEN, Task.State.RETIRED):
        Task.objects.filter(pk=mine.pk).update(state=Task.State.BARRED, expires=None)
    return person
