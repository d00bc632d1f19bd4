"""A project's imports, and undoing one."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Exists, F, Max, OuterRef, QuerySet

from annotations import activity, db, demand
from annotations.errors import InputError, quoted
from annotations.models import Batch, Criterion, Intake, Item, Label, Project, Task, User
from annotations.scales import PAIR, PASS_FAIL
from calibrate import intakes
from calibrate.criteria import used_values
from calibrate.files.outcome import Report
from calibrate.files.records import DEFAULT_CRITERION
from calibrate.models.gold import GoldRow
from calibrate.models.routing import Fit, Routing
from calibrate.models.uploads import Prior
from judges.models import Judge, Summary, Verdict


class Past(NamedTuple):
    when: datetime
    report: Report


def _reported(project: Project) -> QuerySet[Intake]:
    return project.intakes.exclude(state=Intake.State.STAGING).exclude(report={}).order_by("-pk")


def recent(project: Project, count: int = 50) -> list[Past]:
    return [Past(intake.created, Report(**intake.report)) for intake in _reported(project)[:count]]


def find(project: Project, number: int) -> Intake:
    if intake := 0 < number < 2**63 and _reported(project).filter(pk=number).first():
        return intake
    raise InputError(f"This project has no import {number}. It may have been undone already.")


def obstacle(intake: Intake) -> str | None:
    """Why the import cannot be undone now, if it cannot."""
    if intake.state != Intake.State.ROUTED or intake.project.intakes.filter(state=Intake.State.STAGING).exists():
        return "An import into this project is running. Try again when it has ended."
    if intake.project.archived:
        return "This project is archived. Restore it under Settings first."
    labels = Label.stored.filter(item__intake=intake).exclude(intake=intake)
    if labels.filter(intake=None).exists():
        return "People have labelled some of its items since, and undoing it would delete their work."
    later = Verdict.stored.filter(item__intake=intake, intake__in=_reported(intake.project).filter(pk__gt=intake.pk))
    for rows in (labels, later):
        if number := rows.values_list("intake", flat=True).first():
            return f"Import {number} added verdicts or labels to its items. Undo that one first."
    items = Item.stored.filter(intake=intake)
    if items.filter(purged__gt=0).exists():
        return "Some of its items were purged. They stay, so that their texts cannot be imported again."
    frozen = GoldRow.objects.filter(item__in=items.values("pk"), gold_set__withdrawn=None)
    if name := frozen.values_list("gold_set__name", flat=True).first():
        return f"The gold set {quoted(name)} holds some of its items. Withdraw that set first."
    return None


def undo(project: Project, number: int, user: User | None = None) -> str:
    """One transaction hides the import's rows and repairs what they touched. Deleting them can then take its time."""
    from calibrate.routing import refresh  # NumPy stays out of start-up.

    with db.locked(project.pk) as project:
        intake = find(project, number)
        if reason := obstacle(intake):
            raise InputError(f"Import {number} cannot be undone. {reason}")
        _hand_on(intake)
        Intake.objects.filter(pk=number).update(state=Intake.State.STAGING, lease_until=db.lease_end())
        _withdraw_items(project, intake)
        _restore_settings(project, intake)
        _withdraw_labels(project, intake)
        refresh.reorder(project, _withdraw_verdicts(project, intake))
        db.touch(project.pk)
        done = f"Undid import {number}, which had added {Report(**intake.report).added()}."
        activity.record(project, user, done)
        Intake.objects.filter(pk=number).update(lease_until=db.lease_end())
    with db.heartbeat(Intake.objects.filter(pk=number)):
        intakes.discard(number)
    demand.recount_project(project)
    refresh.route(project)
    return done


def _hand_on(intake: Intake) -> None:
    """A batch, judge or criterion that others have since used passes to the first of them."""
    # A question or levels that a lead wrote for a criterion are not the import's to take away.
    Criterion.stored.filter(intake=intake).exclude(question="", levels={}).update(intake=None)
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
    items.update(priority=None, wanted=None, standing="")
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
    items = list(ours.values_list("item", flat=True).distinct())
    ours.update(current=False)
    for chunk in db.chunks(replaced):
        Label.stored.filter(pk__in=chunk).update(current=True)
    needs = demand.Demand.of(project)
    for chunk in db.chunks(items):
        demand.recount(needs, chunk)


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
    judges, items = (sorted(ours.values_list(field, flat=True).distinct()) for field in ("judge", "item"))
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
