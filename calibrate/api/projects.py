"""A project's figures and settings."""

from typing import Any

import msgspec
from django.http import HttpRequest
from ninja import Query, Router, Schema

from annotations import projects
from annotations.models import Batch
from calibrate import configuration
from calibrate.api import auth
from calibrate.api.schemas import Strict
from calibrate.reports import snapshots

router = Router(tags=["Projects"])


class FigureOut(Schema):
    name: str
    judge: str | None
    criterion: str | None
    model: str | None
    category: str | None
    value: float | None
    low: float | None
    high: float | None
    n: int
    reason: str | None


class Figures(Schema):
    figures: list[FigureOut]


class BatchOut(Schema):
    name: str
    size: int
    tasks_done: int


class Settings(Strict):
    judge: list[str] | str = []
    strategy: str = "learned"
    audit_share: float | None = None
    budget: str | int | float | None = None
    labels_per_item: int = 1
    overlap: float = 0.1
    check_share: float = 0
    practice: int = 0
    price_per_label: float | None = None
    hourly_rate: float | None = None


@router.get("/projects/{project}/report", response=Figures)
def figures(request: HttpRequest, project: str, judge: Query[list[str]] = [], batch: str = "") -> Any:  # noqa: B006
    """Every figure with its interval, as `calibrate report --json`."""
    from calibrate.reports.project import report  # NumPy stays out of start-up.

    found = auth.led_project(request, project)
    return msgspec.to_builtins(snapshots.get(report, found, wait=True, batch=batch, judges=judge).report)


@router.get("/projects/{project}/batches", response=list[BatchOut])
def list_batches(request: HttpRequest, project: str) -> Any:
    """The newest first. `size` counts items, and `tasks_done` the labels collected through the queue."""
    return Batch.objects.filter(project=auth.led_project(request, project), size__gt=0).order_by("-pk")


@router.get("/projects/{project}/team")
def annotators(request: HttpRequest, project: str, criterion: str = "") -> Any:
    """As `calibrate team --json`."""
    from calibrate.reports.team import team

    found = auth.led_project(request, project)
    chosen = projects.find_criterion(found, criterion)
    return msgspec.to_builtins(snapshots.get(team, found, wait=True, criterion=chosen.pk).report)


@router.get("/projects/{project}/settings", response=Settings)
def settings(request: HttpRequest, project: str) -> dict[str, Any]:
    """As `calibrate configure`."""
    return configuration.current(auth.led_project(request, project))


@router.patch("/projects/{project}/settings", response=Settings)
def configure(request: HttpRequest, project: str, changes: Settings) -> dict[str, Any]:
    """Changes the settings that the body names."""
    from calibrate.routing import refresh

    found = auth.led_project(request, project)
    given = changes.model_dump(exclude_unset=True, exclude={"judge"})
    judges = [changes.judge] if isinstance(changes.judge, str) else changes.judge
    configuration.configure(
        found, {key: str(value) for key, value in given.items()}, judges, actor=auth.token_of(request).user
    )
    refresh.route(found)
    return configuration.current(found)
