"""Versions of the guidelines and criteria, and starting afresh when their meaning changes."""

from typing import Any

from annotations import db
from annotations.models import Batch, Criterion, Item, Label, Project, Rubric, Task


def described(project: Project) -> list[dict[str, Any]]:
    rows = Criterion.objects.filter(project=project).values("name", "kind", "values", "question", "levels")
    return [dict(row) for row in rows]


def close_version(project: Project, figures: list[dict[str, Any]] | None = None) -> None:
    """Files the present version, before it is edited. The caller holds the project's lock.

    With `figures`, the edit changes the meaning: they are kept with the old version, and its labels are retired.
    """
    Rubric.objects.create(
        project=project,
        number=project.rubric,
        guidelines=project.guidelines,
        criteria=described(project),
        figures=figures,
    )
    project.rubric += 1
    if figures is not None:
        project.fresh_from = project.rubric
        _start_afresh(project)
    project.save(update_fields=["rubric", "fresh_from"])
    db.touch(project.pk)


def _start_afresh(project: Project) -> None:
    Label.objects.filter(criterion__project=project, retired=False).update(current=False, retired=True)
    Task.objects.filter(annotator__project=project).update(state=Task.State.RETIRED, expires=None)
    items = Item.objects.filter(batch__project=project, wanted__isnull=False)
    items.update(turn=None, claim=None, asked=0, standing="")
    items.filter(purged=0).update(wanted=None)
    Batch.objects.filter(project=project).update(turns=0, tasks_done=0, seconds=0, precise=False)
