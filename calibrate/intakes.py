"""All or nothing without one long transaction: rows are staged out of sight, then published or swept away."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import DEFAULT_DB_ALIAS, IntegrityError, transaction
from django.db.models import CASCADE, Exists, ForeignObjectRel, Model, OuterRef
from django.utils import timezone

from annotations import bulk, db, leases
from annotations.models import Annotator, Intake, Item, Label, Project
from judges.models import Verdict


@contextmanager
def opened(project: Project, progress: Callable[[str], None]) -> Iterator[Intake]:
    """The project's one staging intake. Unless the block publishes it, all that was written under it is removed."""
    while (intake := _try_to_open(project)) is None:
        progress("Waiting for another import into this project")
        time.sleep(0.2)
    with leases.heartbeat(Intake.objects.filter(pk=intake.pk)):
        try:
            yield intake
        finally:
            discard(intake.pk)


def _try_to_open(project: Project) -> Intake | None:
    sweep(project)
    try:
        with transaction.atomic():
            return Intake.objects.create(project=project, lease_until=leases.lease_end())
    except IntegrityError:
        return None


def sweep(project: Project) -> None:
    """Removes what an import left behind when its process died."""
    dead = project.intakes.filter(state=Intake.State.STAGING, lease_until__lt=timezone.now())
    for pk in dead.values_list("pk", flat=True):
        discard(pk)


def discard(intake_id: int, progress: Callable[[str], None] = lambda _: None) -> None:
    """Removes an intake that is out of sight, a chunk at a time.

    An importer that only stalled can wake during or after this. The mark keeps it from publishing, and what it writes
    meanwhile goes when it discards the intake again.
    """
    intake = Intake.objects.filter(pk=intake_id)
    staging, project = intake.filter(state=Intake.State.STAGING), intake.values_list("project", flat=True).first()
    if not staging.update(report={"discarded": True}) and intake.exists():
        return
    for model in (Label, Verdict, Item):
        done = 0
        while pks := list(model.stored.filter(intake=intake_id).values_list("pk", flat=True)[: db.CHUNK]):
            _delete(model, pks)
            progress(f"Removed {(done := done + len(pks)):,} {model._meta.verbose_name_plural}")
    imported = Annotator.objects.filter(project=project, user=None)
    imported.exclude(Exists(Label.stored.filter(annotator=OuterRef("pk")))).delete()
    staging.delete()


def _delete(model: type[Model], pks: list[int]) -> None:
    """Django would load every item in order to cascade, which takes several times as long as importing it."""
    with transaction.atomic():
        for field in model._meta.get_fields(include_hidden=True):
            if isinstance(field, ForeignObjectRel) and field.on_delete is CASCADE:
                field.related_model._base_manager.filter(bulk.among(field.field.attname, pks)).delete()
        model._base_manager.filter(bulk.among("pk", pks))._raw_delete(DEFAULT_DB_ALIAS)
