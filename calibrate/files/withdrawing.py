"""Taking an import out of a project, and repairing what it touched."""

from collections.abc import Callable

from django.db.models import Exists, F, Max, OuterRef

from annotations import bulk, db, demand, leases
from annotations.models import Batch, Criterion, Intake, Item, Label, Project, Task
from annotations.scales import PAIR, PASS_FAIL
from calibrate.criteria import used_values
from calibrate.files.records import DEFAULT_CRITERION
from calibrate.models.gold import GoldRow
from calibrate.models.routing import Fit, Routing
from calibrate.models.uploads import Prior
from judges.models import Answer, Judge, Summary, Verdict


def dequeue(intake: Intake, progress: Callable[[str], None]) -> None:
    """A chunk at a time, so that labelling need not wait for it."""
    items, done = list(Item.stored.filter(intake=intake).values_list("pk", flat=True)), 0
    for chunk in db.chunks(items, db.LOCKED_CHUNK):
        with db.locked(intake.project_id):
            Item.stored.filter(bulk.among("pk", chunk)).update(priority=None)
        progress(f"Took {(done := done + len(chunk)):,} of {len(items):,} items out of the queue")


def hide(project: Project, intake: Intake) -> None:
    """Makes it unpublished again, for `intakes.discard` to delete. The caller holds the project's lock."""
    from calibrate.routing import refresh  # NumPy stays out of start-up.

    row = Intake.objects.filter(pk=intake.pk)
    _hand_on(intake)
    row.update(state=Intake.State.STAGING)
    _withdraw_items(project, intake)
    _restore_settings(project, intake)
    _withdraw_labels(project, intake)
    refresh.reorder(project, _withdraw_verdicts(project, intake))
    db.touch(project.pk)
    row.update(lease_until=leases.lease_end())


def _hand_on(intake: Intake) -> None:
    """A batch, judge or criterion that others have since used passes to the first of them."""
    # A question or levels that a lead wrote for a criterion are not the import's to take away.
    Criterion.stored.filter(intake=intake).exclude(question="", levels={}).update(intake=None)
    paid = Answer.objects.filter(criterion=OuterRef("pk")).exclude(item__intake=intake)
    Criterion.stored.filter(Exists(paid), intake=intake).update(intake=None)
    users: list[tuple[type[Batch | Judge | Criterion], str, list[type[Item | Verdict | Label]]]] = [
        (Batch, "batch", [Item]),
        (Judge, "judge", [Verdict]),
        (Criterion, "criterion", [Label, Verdict]),
    ]
    for model, field, kinds in users:
        for pk in list(model.stored.filter(intake=intake).values_list("pk", flat=True)):
            others = (kind.stored.filter(**{field: pk}).exclude(intake=intake) for kind in kinds)
            if heirs := {heir for rows in others for heir in rows.values_list("intake", flat=True).distinct()}:
                model.stored.filter(pk=pk).update(intake=None if None in heirs else min(heirs))
    # Items that came later are labelled on these criteria, even if nobody has yet.
    if later := Item.stored.filter(batch__project=intake.project, intake__gt=intake.pk).first():
        Criterion.stored.filter(intake=intake).update(intake=later.intake_id)


def _withdraw_items(project: Project, intake: Intake) -> None:
    from calibrate.goldsets import sets

    items = Item.stored.filter(intake=intake)
    Task.objects.filter(item__intake=intake).delete()
    Summary.objects.filter(item__intake=intake).delete()
    items.exclude(priority=None, wanted=None, standing="").update(priority=None, wanted=None, standing="")
    Batch.stored.filter(project=project, name=intake.report["batch"]).update(size=F("size") - intake.report["items"])
    copied = GoldRow.objects.filter(item__in=items.values("pk")).values_list("item", flat=True)
    for chunk in db.chunks(list(copied)):
        sets.erase(project, chunk, "its items' import was undone")


def _withdraw_labels(project: Project, intake: Intake) -> None:
    """The labels that these replaced count again."""
    ours = Label.stored.filter(intake=intake, current=True).exclude(item__intake=intake)
    same = ours.filter(item=OuterRef("item"), criterion=OuterRef("criterion"), annotator=OuterRef("annotator"))
    earlier = Label.objects.filter(Exists(same), item__in=ours.values("item"), retired=False)
    replaced = [row["last"] for row in earlier.values("item", "criterion", "annotator").annotate(last=Max("pk"))]
    items = bulk.items_of(ours)
    ours.update(current=False)
    for chunk in db.chunks(replaced):
        Label.stored.filter(pk__in=chunk).update(current=True)
    demand.recount_items(project, items)


def _withdraw_verdicts(project: Project, intake: Intake) -> list[int]:
    """Returns the items that stay but have lost verdicts."""
    from judges import summaries

    gone = set(Judge.stored.filter(intake=intake).values_list("pk", flat=True))
    panels = [judge.pk for judge in Judge.objects.filter(project=project) if gone.intersection(judge.members)]
    Judge.stored.filter(pk__in=panels).update(intake=intake)
    Routing.objects.filter(judge__in=[*gone, *panels]).update(judge=None)
    Routing.objects.filter(project=project).update(learned_from="")
    Fit.objects.filter(criterion__project=project).delete()
    ours = Verdict.stored.filter(intake=intake).exclude(item__intake=intake)
    judges, items = sorted(ours.values_list("judge", flat=True).distinct()), bulk.items_of(ours)
    for chunk in db.chunks(items):
        summaries.refresh(project, judges, chunk)
    return items


def _restore_settings(project: Project, intake: Intake) -> None:
    prior = Prior.objects.get(intake=intake)
    for old in prior.scales:
        criterion = Criterion.objects.filter(pk=old["id"]).first()
        if not criterion or criterion.values != old["to"] or not used_values(criterion) <= set(old["values"]):
            continue
        if not Label.objects.filter(criterion=criterion, intake=None, created__gte=intake.created).exists():
            Criterion.stored.filter(pk=old["id"]).update(
                kind=old["kind"], values=old["values"], declared=old["declared"]
            )
    items = Item.objects.filter(batch__project=project)
    if not items.filter(intake__gt=intake.pk).exists():
        project.extra_fields = prior.extra_fields if items.exists() else []
        project.shown_fields = [name for name in project.shown_fields if name in project.extra_fields]
    if not Criterion.objects.filter(project=project).exists():
        if first := items.order_by("pk").first():
            scale = PAIR if project.pairs else PASS_FAIL
            placeholder = {"intake_id": first.intake_id, "kind": scale.kind, "values": scale.values, "declared": False}
            Criterion.stored.update_or_create(project=project, name=DEFAULT_CRITERION, defaults=placeholder)
        else:
            project.pairs = None
    project.save(update_fields=["pairs", "extra_fields", "shown_fields"])
