"""The judged models' results, the planner and replay."""

from typing import Any

import msgspec
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status

from annotations import projects
from annotations.errors import InputError
from calibrate import jobs
from calibrate.api import auth
from calibrate.api.projects import Figures
from calibrate.api.schemas import Strict
from calibrate.models.jobs import Job
from calibrate.reports import goals, snapshots
from calibrate.routing import choices, corrections

router = Router(tags=["Results"])


class Simulation(Strict):
    budget: str | int | float = 0.2
    strategy: str | None = None
    audit_share: float | None = None
    judge: list[str] | str = []
    criterion: str | None = None
    batch: str | None = None
    runs: int = Field(10, ge=1, le=1000)


class SimulationJob(Schema):
    id: int
    state: str
    progress: str
    result: Figures | None
    error: str


class Learned(Schema):
    criterion: str
    labels: int
    fixed: int
    broken: int
    applied: bool
    changed: int
    lessons: list[str]


@router.post("/projects/{project}/simulate", response={200: Figures, 202: SimulationJob})
def simulate(request: HttpRequest, project: str, asked: Simulation) -> Any:
    """As `calibrate simulate --json`. It changes nothing. A long one answers 202 with a job."""
    from calibrate.reports import simulation  # NumPy stays out of start-up.

    led = auth.led_project(request, project)
    options: dict[str, Any] = asked.model_dump(include={"strategy", "criterion", "batch", "runs"}) | {
        "budget": str(asked.budget),
        "audit_share": None if asked.audit_share is None else str(asked.audit_share),
        "judges": [asked.judge] if isinstance(asked.judge, str) else asked.judge,
    }
    if simulation.is_slow(led, projects.find_criterion(led, asked.criterion), asked.runs):
        return Status(202, jobs.start(led, simulation.simulate_job, key=snapshots.cache_key(options), asked=options))
    return msgspec.to_builtins(simulation.simulate(led, **options))


@router.get("/projects/{project}/simulate/jobs/{int:job}", response=SimulationJob)
def simulation_job(request: HttpRequest, project: str, job: int) -> Any:
    """Ask until its state is done or failed."""
    handler = "calibrate.reports.simulation.simulate_job"
    return get_object_or_404(Job, project=auth.led_project(request, project), handler=handler, pk=job)


@router.get("/projects/{project}/results")
def model_results(request: HttpRequest, project: str, judge: str = "", criterion: str = "", batch: str = "") -> Any:
    """Each model's standing, every two compared, and the same for each batch and category."""
    from calibrate.reports.results import results

    found = auth.led_project(request, project)
    report, _ = snapshots.get(results, found, wait=True, batch=batch, criterion=criterion, judge=judge)
    return msgspec.to_builtins(report)


@router.get("/projects/{project}/plan")
def cheapest_plan(
    request: HttpRequest,
    project: str,
    target: str = "",
    budget: str = "",
    judge: str = "",
    criterion: str = "",
    batch: str = "",
) -> Any:
    """As `calibrate plan --json`."""
    from calibrate.reports.plan import plan

    found = auth.led_project(request, project)
    made, _ = snapshots.get(plan, found, wait=True, batch=batch, criterion=criterion, judge=judge)
    assert made
    if made.reason:
        raise InputError(made.reason)
    return msgspec.to_builtins({"answer": goals.answer(made, target, budget), "plan": made})


@router.get("/projects/{project}/learned", response=list[Learned])
def learned(request: HttpRequest, project: str) -> list[dict[str, Any]]:
    """What the `learned` strategy has found on each criterion, and whether its corrections are applied."""
    found = auth.led_project(request, project)
    fits = corrections.fits(found, choices.active_judge(found)).order_by("criterion")
    rows = fits.values_list("criterion__name", *list(Learned.model_fields)[1:])
    return [dict(zip(Learned.model_fields, row, strict=True)) for row in rows]
