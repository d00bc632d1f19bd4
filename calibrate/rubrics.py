"""Editing what annotators are told, as a new version."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from annotations import activity, db, rubrics
from annotations.models import Label, Project, User
from calibrate.routing.choices import active_judge

KEPT_BATCHES = 10


def has_labels(project: Project) -> bool:
    return Label.objects.filter(criterion__project=project, current=True).exists()


def _last_figures(project: Project) -> list[dict[str, Any]]:
    """The report, and the active judge's on each labelled batch: one unlabelled batch leaves the whole no estimate."""
    from calibrate.reports.project import report  # NumPy stays out of start-up.

    figures = msgspec.to_builtins(report(project).figures)
    batches, active = project.batches.filter(size__gt=0), active_judge(project)
    if not active or batches.count() < 2:
        return figures
    labelled = Label.objects.filter(criterion__project=project, current=True).values("item__batch")
    for batch in batches.filter(pk__in=labelled)[:KEPT_BATCHES]:
        own = (figure for figure in report(project, batch.name, [active.name]).figures if not figure.category)
        figures += [msgspec.to_builtins(figure) | {"batch": batch.name} for figure in own]
    return figures


@contextmanager
def new_version(project: Project, actor: User | None, what: str, *, afresh: bool = False) -> Iterator[Project]:
    """Files the present rubric, and gives the locked project to edit. With `afresh`, calibration starts again."""
    figures = _last_figures(project) if afresh else None
    with db.locked(project.pk) as current:
        # A version that nobody can have seen yet is simply rewritten.
        if afresh or current.annotators.exists():
            rubrics.close_version(current, figures)
        yield current
        db.touch(project.pk)
        activity.record(project, actor, what + " The meaning changed, so calibration started afresh." * afresh)
