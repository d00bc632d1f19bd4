"""Audits of a judge. Each call imports its report itself, so that NumPy stays out of start-up."""

from collections.abc import Callable
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse
from ninja import Router, Schema

from annotations.models import Project
from calibrate.api import auth, improving
from calibrate.api.projects import FigureOut
from calibrate.api.schemas import Strict
from calibrate.audits import document, families, subjects
from calibrate.reports import snapshots

router = Router(tags=["Audits"])
router.add_router("", improving.router)


class Limits(Strict):
    min: dict[str, float] = {}
    max: dict[str, float] = {}
    judge: str = ""
    criterion: str = ""
    batch: str = ""
    newest: bool = False


class Check(Schema):
    figure: FigureOut
    batch: str | None
    bound: str
    limit: float
    passed: bool
    reason: str


class Gate(Schema):
    passed: bool
    checks: list[Check]


class Families(Strict):
    families: dict[str, str]


class Reference(Strict):
    batch: str


def _built(build: Callable[..., Any], project: Project, **arguments: str) -> Any:
    return msgspec.to_builtins(snapshots.get(build, project, wait=True, **arguments).report)


@router.post("/projects/{project}/gate", response=Gate)
def gate(request: HttpRequest, project: str, limits: Limits) -> dict[str, Any]:
    """Whether the judge clears limits such as `{"min": {"kappa": 0.6}}`. The status is 200 either way: read `passed`.

    It checks the project, or one `batch`. With `newest`, the newest batch's own estimate must clear the limits too.
    """
    from calibrate.audits.gate import gate

    found = auth.led_project(request, project)
    return msgspec.to_builtins(gate(found, limits.min, limits.max, **limits.model_dump(exclude={"min", "max"})))


@router.get("/projects/{project}/report-card")
def report_card(
    request: HttpRequest, project: str, judge: str = "", criterion: str = "", batch: str = "", html: bool = False
) -> Any:
    """A judge's biases, as `calibrate audit --json`. With `html`, one self-contained page."""
    from calibrate.audits.card import card

    found = auth.led_project(request, project)
    who, rated = subjects.judge(found, judge), subjects.criterion(found, criterion)
    result = snapshots.get(card, found, wait=True, judge=who.name, criterion=rated.name, batch=batch).report
    assert result
    if html:
        page = document.standalone(found, result, who, rated, batch)
        return HttpResponse(page, headers={"Content-Disposition": 'attachment; filename="report-card.html"'})
    return msgspec.to_builtins(msgspec.structs.asdict(result) | {"probes": document.probes_of(who, rated)})


@router.get("/projects/{project}/families", response=Families)
def list_families(request: HttpRequest, project: str) -> dict[str, Any]:
    """The family of every model and judge."""
    return {"families": families.Families(auth.led_project(request, project)).listed()}


@router.patch("/projects/{project}/families", response=Families)
def set_families(request: HttpRequest, project: str, changes: Families) -> dict[str, Any]:
    """As `calibrate audit --family`. An empty family goes back to the suggested one."""
    families.assign(auth.led_project(request, project), changes.families)
    return list_families(request, project)


@router.get("/projects/{project}/comparison")
def compare(
    request: HttpRequest, project: str, other: str, judge: str = "", criterion: str = "", batch: str = ""
) -> Any:
    """As `calibrate compare`. Differences are `other` minus `judge`."""
    from calibrate.audits.comparison import compare

    found = auth.led_project(request, project)
    return _built(
        compare, found, judge=subjects.judge(found, judge).name, other=other, criterion=criterion, batch=batch
    )


@router.get("/projects/{project}/drift")
def drift(request: HttpRequest, project: str, judge: str = "", criterion: str = "") -> Any:
    """A judge's figures by batch and version, as `calibrate drift --json`. `changes` holds those beyond noise."""
    from calibrate.audits.drift import drift

    found = auth.led_project(request, project)
    return _built(drift, found, judge=subjects.judge(found, judge).name, criterion=criterion)


@router.put("/projects/{project}/reference", response=Reference)
def pin_reference(request: HttpRequest, project: str, reference: Reference) -> Reference:
    """As `calibrate drift --reference`. An empty name unpins it."""
    from calibrate.audits.splice import pin

    pin(auth.led_project(request, project), reference.batch)
    return reference


@router.get("/projects/{project}/splice")
def splice(request: HttpRequest, project: str, old: str, judge: str = "", criterion: str = "") -> Any:
    """Puts a judge's scores on the scale of `old`, as `calibrate drift --splice`."""
    from calibrate.audits.splice import splice

    found = auth.led_project(request, project)
    return _built(splice, found, old=old, new=subjects.judge(found, judge).name, criterion=criterion)
