"""Editing what annotators are told, as a new version."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from annotations import activity, db, rubrics
from annotations.models import Label, Project, User


def has_labels(project: Project) -> bool:
    return Label.objects.filter(criterion__project=project, current=True).exists()


@contextmanager
def new_version(project: Project, actor: User | None, what: str, *, afresh: bool = False) -> Iterator[Project]:
    """Files the present rubric, and gives the locked project to edit. With `afresh`, calibration starts again."""
    figures = None
    if afresh:
        from calibrate.reports.project import report  # NumPy stays out of start-up.

        figures = msgspec.to_builtins(report(project).figures)
    with db.locked(project.pk) as current:
        # A version that nobody can have seen yet is simply rewritten.
        if afresh or current.annotators.exists():
            rubrics.close_version(current, figures)
        yield current
        db.touch(project.pk)
        activity.record(project, actor, what + " The meaning changed, so calibration started afresh." * afresh)
