"""Probing a judge, and taking a revision to promotion. Work that waits on a model goes to a worker."""

from typing import Any

import msgspec
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router

from annotations.errors import InputError
from annotations.models import Criterion, Project
from calibrate.api import auth
from calibrate.api.schemas import Strict
from calibrate.audits import document, examples, probes, revising, subjects, swapping, trials
from calibrate.judging import runs
from calibrate.models.audits import Trial
from judges import versions
from judges.models import Version

router = Router(tags=["Audits"])


class Subject(Strict):
    judge: str = ""
    criterion: str = ""

    def find(self, project: Project) -> tuple[Version, Criterion]:
        version = versions.named(project, subjects.judge(project, self.judge).name)
        return version, subjects.criterion(project, self.criterion)


class Cap(Strict):
    max_cost: float | None = None


class Probing(Subject, Cap):
    kinds: list[str] = []
    sample: int = probes.SAMPLE


class Revision(Subject, Cap):
    prompt: str | None = None
    examples: list[int] | None = None
    candidate: str = ""


class Promotion(Cap):
    force: bool = False
    batch: str = ""


class Swap(Strict):
    judge: str = ""
    on: bool


@router.put("/projects/{project}/swap-and-agree", response=Swap)
def swap_and_agree(request: HttpRequest, project: str, setting: Swap) -> Swap:
    """As `calibrate audit --swap-and-agree`."""
    judge = subjects.judge(auth.led_project(request, project), setting.judge)
    swapping.switch(judge, setting.on, auth.token_of(request).user, now=True)
    return Swap(judge=judge.name, on=setting.on)


@router.post("/projects/{project}/probes")
def start_probes(request: HttpRequest, project: str, asked: Probing) -> Any:
    """As `calibrate probe`. Follow it with GET."""
    version, criterion = asked.find(auth.led_project(request, project))
    probes.start(version, criterion, asked.kinds, asked.sample, asked.max_cost, auth.token_of(request).user)
    return list_probes(request, project, asked.judge, asked.criterion)


@router.get("/projects/{project}/probes")
def list_probes(request: HttpRequest, project: str, judge: str = "", criterion: str = "") -> Any:
    """The newest finding of each kind, and the state of the last probes that a worker was given."""
    found = auth.led_project(request, project)
    subject = subjects.judge(found, judge), subjects.criterion(found, criterion)
    job = probes.latest_job(*subject)
    state = {key: getattr(job, key, None) for key in ("state", "progress", "error")}
    return state | {"findings": msgspec.to_builtins(document.probes_of(*subject))}


@router.get("/projects/{project}/disagreements")
def disagreements(request: HttpRequest, project: str, judge: str = "", criterion: str = "") -> Any:
    """As `calibrate improve`: from the dev split, the surest first. `item` is the number to give as an example."""
    found = auth.led_project(request, project)
    who, rated = subjects.judge(found, judge), subjects.criterion(found, criterion)
    wrong = revising.disagreements(who, rated)[: revising.MAX_LISTED]
    return {"disagreements": [shown.row for shown in examples.shown(wrong, rated, [who])]}


@router.post("/projects/{project}/prompt-draft")
def draft_a_prompt(request: HttpRequest, project: str, asked: Subject) -> Any:
    """As `calibrate improve --draft`."""
    return {"prompt": revising.draft(*asked.find(auth.led_project(request, project)))}


@router.post("/projects/{project}/trials")
def begin_trial(request: HttpRequest, project: str, asked: Revision) -> Any:
    """As `calibrate improve --prompt`, `--example` or `--candidate`. `examples` replaces the judge's own."""
    found = auth.led_project(request, project)
    if not asked.candidate:
        candidate = revising.revise(*asked.find(found), asked.prompt, asked.examples)
    elif asked.prompt is None and asked.examples is None:
        candidate = versions.named(found, asked.candidate)
    else:
        raise InputError("Give a candidate that exists, or a prompt and examples for a new one, but not both.")
    base, user = subjects.judge(found, asked.judge), auth.token_of(request).user
    return show_trial(
        request, project, trials.begin(base, candidate, runs.start, asked.max_cost, user)[0].pk, asked.criterion
    )


def _trial(request: HttpRequest, project: str, pk: int) -> Trial:
    return get_object_or_404(trials.of(auth.led_project(request, project)), pk=pk)


@router.get("/projects/{project}/trials/{trial}")
def show_trial(request: HttpRequest, project: str, trial: int, criterion: str = "") -> Any:
    """`dev` and `test` are comparisons. They are null while `busy`, and `test` also until it has been scored."""
    found = _trial(request, project, trial)
    rated, (run, job, busy) = subjects.criterion(found.project, criterion), trials.work(found)
    return {
        "id": found.pk,
        "base": found.base.name,
        "candidate": found.candidate.name,
        "busy": busy,
        "run_state": run and run.state,
        "error": (job and job.error) or (run and run.error) or None,
        "test_use": found.test_use,
        "test_uses": trials.test_uses(found.project),
        "promoted": found.promoted,
    } | {split: None if busy else msgspec.to_builtins(trials.result(found, rated, split)) for split in ("dev", "test")}


@router.post("/projects/{project}/trials/{trial}/test")
def score_trial(request: HttpRequest, project: str, trial: int, asked: Cap) -> Any:
    """The first half of `calibrate promote`. It counts as a use of the test split."""
    trials.score(_trial(request, project, trial), runs.start, asked.max_cost, auth.token_of(request).user)
    return show_trial(request, project, trial)


@router.post("/projects/{project}/trials/{trial}/promotion")
def promote(request: HttpRequest, project: str, trial: int, asked: Promotion) -> Any:
    """The second half of `calibrate promote`."""
    found, user = _trial(request, project, trial), auth.token_of(request).user
    trials.start_promotion(found, asked.force, asked.batch, asked.max_cost, user)
    return show_trial(request, project, trial)
