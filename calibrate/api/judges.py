"""Defining and running judges, and the verifier. A judge can name an endpoint here, but never describe one."""

from typing import Any, Literal

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Body, Router, Schema

from annotations import projects
from calibrate.api import auth
from calibrate.api.schemas import Strict
from calibrate.judging import definitions, previews, runs, status, verifier
from calibrate.routing.choices import active_judge
from judges import endpoints, tallies, versions
from judges.models import Judge, Run, Version

router = Router(tags=["Judges"])
_DRAFT_SCHEMA = {
    "requestBody": {
        "content": {"application/json": {"example": {"name": "grader", "endpoint": "openai", "model": "gpt-4.1"}}}
    }
}


class EndpointOut(Schema):
    name: str
    provider: str


class JudgeOut(Schema):
    name: str
    active: bool
    version: int | None = None
    endpoint: str | None = None
    pinned: dict[str, Any] | None = None
    reported_models: dict[str, int] = {}


class RunIn(Strict):
    judge: str = ""
    batch: str = ""
    trial: bool = False
    max_cost: float | None = None


class Quote(Schema):
    estimate: tallies.Estimate
    warnings: list[str]


class Attempt(Strict):
    task: str | list[dict[str, Any]]
    output: str | list[dict[str, Any]]
    reference: str | None = None
    context: str | list[str] | None = None
    model: str | None = None
    category: str | None = None
    id: str | None = None
    threshold: float | None = None
    judge: str = ""
    batch: str = ""


def _described(judge: Judge, version: Version | None, active: Judge | None) -> JudgeOut:
    found = JudgeOut(name=judge.name, active=judge == active)
    if version:
        found.version, found.pinned = version.number, version.pinned
        found.endpoint = version.endpoint.name if version.endpoint else None
        found.reported_models = tallies.reported_models(version)
    return found


def _run(request: HttpRequest, project: str, pk: int) -> Run:
    return get_object_or_404(Run, version__judge__project=auth.led_project(request, project), pk=pk)


@router.get("/projects/{project}/endpoints", response=list[EndpointOut])
def list_endpoints(request: HttpRequest, project: str) -> Any:
    """Those that the administrator lets this project use."""
    return endpoints.allowed(auth.led_project(request, project))


@router.get("/projects/{project}/judges", response=list[JudgeOut])
def list_judges(request: HttpRequest, project: str) -> list[JudgeOut]:
    """Imported judges and panels have no version."""
    found = auth.led_project(request, project)
    pinned, active = versions.of(found).in_bulk(), active_judge(found)
    return [_described(judge, pinned.get(judge.pk), active) for judge in Judge.objects.filter(project=found)]


@router.post("/projects/{project}/judges", response=JudgeOut, openapi_extra=_DRAFT_SCHEMA)
def define_judge(request: HttpRequest, project: str, draft: Body[dict[str, Any]]) -> JudgeOut:
    """The settings of a judge's file, with `endpoint` in place of a provider. A changed judge is a new version."""
    found = auth.led_project(request, project)
    version, _ = definitions.define(found, versions.draft_from(draft), auth.token_of(request).user)
    return _described(version.judge, version, active_judge(found))


@router.post("/projects/{project}/judges/preview", response=list[previews.Preview], openapi_extra=_DRAFT_SCHEMA)
def preview_judge(request: HttpRequest, project: str, draft: Body[dict[str, Any]], item: str = "") -> Any:
    """The exact messages that this judge would send. Nothing is stored."""
    found = auth.led_project(request, project)
    return previews.messages(found, versions.pin(found, versions.draft_from(draft))[1], item)


@router.post("/projects/{project}/judges/steps", response=dict[str, str], openapi_extra=_DRAFT_SCHEMA)
def write_steps(request: HttpRequest, project: str, draft: Body[dict[str, Any]]) -> dict[str, str]:
    """Evaluation steps by criterion, drafted by the judge's model, to edit and send back in `criteria`."""
    return versions.write_steps(*versions.pin(auth.led_project(request, project), versions.draft_from(draft)))


@router.get("/projects/{project}/judges/estimate", response=Quote)
def estimate_run(request: HttpRequest, project: str, judge: str = "", batch: str = "") -> dict[str, Any]:
    """What a run would cost. A cost is null where the model's price is unknown."""
    found = auth.led_project(request, project)
    version, scope = runs.version_to_run(found, judge), projects.find_batch(found, batch)
    return {"estimate": tallies.estimate(version, scope), "warnings": status.warnings(version, scope)}


@router.post("/projects/{project}/runs", response={202: status.Status})
def start_run(request: HttpRequest, project: str, body: RunIn) -> Any:
    """As `calibrate judge`, in the background. The judge is by default the active one."""
    found = auth.led_project(request, project)
    version, scope = runs.version_to_run(found, body.judge), projects.find_batch(found, body.batch)
    items = runs.trial_items(version, scope) if body.trial else None
    return status.of(runs.start(version, scope, items, body.max_cost, auth.token_of(request).user))


@router.get("/projects/{project}/runs", response=list[status.Status])
def list_runs(request: HttpRequest, project: str) -> list[status.Status]:
    """The newest twenty."""
    return [
        status.of(run) for run in Run.objects.filter(version__judge__project=auth.led_project(request, project))[:20]
    ]


@router.get("/projects/{project}/runs/{int:run}", response=status.Status)
def show_run(request: HttpRequest, project: str, run: int) -> status.Status:
    """Ask until `state` is neither waiting nor running."""
    return status.of(_run(request, project, run))


@router.post("/projects/{project}/runs/{int:run}/{action}", response=status.Status)
def steer_run(
    request: HttpRequest,
    project: str,
    run: int,
    action: Literal["pause", "resume", "cancel"],
    max_cost: float | None = None,
) -> status.Status:
    """Resuming also retries the calls that failed, and can raise the cap."""
    return status.of(runs.steer(_run(request, project, run), action, max_cost))


@router.post("/projects/{project}/verify", response=verifier.Verification)
def verify(request: HttpRequest, project: str, body: Attempt) -> verifier.Verification:
    """Judges one output now, and adds it to the project. With no verdict the status is 502; past its cap, 429."""
    row = body.model_dump(exclude={"threshold", "judge", "batch"}, exclude_none=True)
    row |= {"prompt": row.pop("task"), "response": row.pop("output")}
    return verifier.verify(auth.led_project(request, project), row, body.judge, body.threshold, body.batch)
