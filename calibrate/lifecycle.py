"""Archiving and deleting a project."""

import uuid

from django.core.cache import cache

from annotations import activity, db
from annotations.errors import InputError, quoted
from annotations.models import Item, Project, User
from calibrate import jobs
from calibrate.models.jobs import Job


def archive(project: Project, archived: bool, actor: User) -> None:
    """An archived project can be read and exported, but takes no labels or imports."""
    Project.objects.filter(pk=project.pk).update(archived=archived)
    activity.record(project, actor, "Archived the project." if archived else "Restored the project from the archive.")


def delete(project: Project, typed_name: str, actor: User) -> None:
    """Hides the project at once and frees its name. A job then removes its rows, without holding up other projects."""
    if typed_name.strip() != project.name:
        raise InputError(f"Nothing was deleted. To delete the project, type its name exactly: {project.name}")
    with db.locked(project.pk):
        Project.objects.filter(pk=project.pk).update(deleting=True, archived=True, slug=f"~{uuid.uuid4().hex}")
        for access in (project.memberships, project.invitations, project.tokens):
            access.all().delete()
        project.events.all().delete()
        activity.record(None, actor, f"Deleted the project {quoted(project.name)}.")
        jobs.start(project, remove_rows)


def remove_rows(job: Job) -> None:
    items = Item.stored.filter(batch__project=job.project)
    while chunk := list(items.values_list("pk", flat=True)[:500]):
        Item.stored.filter(pk__in=chunk).delete()
    job.project.delete()
    cache.clear()
