"""The learner's predictions that stand in for the judge's verdicts. They are never human labels."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from django.db.models import QuerySet

from annotations.models import Criterion, Project
from calibrate.models.routing import Fit
from calibrate.routing.choices import active_judge, routing_of
from judges.models import Judge

if TYPE_CHECKING:
    from calibrate.stats.resampling import Ints


def fits(project: Project, judge: Judge | None) -> QuerySet[Fit]:
    """Only the active judge has any, and only under `learned`."""
    if judge is None or routing_of(project).strategy != "learned" or judge != active_judge(project):
        return Fit.objects.none()
    return Fit.objects.filter(judge=judge)


def as_arrays(criterion: Criterion, judge: Judge | None) -> "tuple[Ints, Ints] | None":
    """The overridden items' ids, and their predictions as positions on the scale; None if none is applied."""
    fit = fits(criterion.project, judge).filter(criterion=criterion, applied=True).first()
    if fit is None or fit.values != criterion.values:
        return None

    import numpy as np  # It stays out of start-up.

    return np.frombuffer(fit.items, "<i8"), np.frombuffer(fit.predictions, np.uint8).astype(np.int64)


def applied(criterion: Criterion, judge: Judge | None, item_ids: Iterable[int] | None = None) -> dict[int, str]:
    """By item id, the predictions that override this judge's verdict, on these items or on all.

    Labelled items are among them. There the human label is the final verdict.
    """
    if (found := as_arrays(criterion, judge)) is None:
        return {}

    import numpy as np

    ids, predicted = found
    wanted = slice(None) if item_ids is None else np.isin(ids, list(item_ids))
    return {pk: criterion.values[k] for pk, k in zip(ids[wanted].tolist(), predicted[wanted].tolist(), strict=True)}
