"""Labelling through the API, as blind as on the page."""

from typing import Any

from django.http import HttpRequest
from ninja import Field, Router, Schema

from annotations import access, demand, labelling, queue
from annotations.models import Project
from annotations.texts import Text, plain, turn_text, turns
from calibrate.api import auth
from calibrate.api.schemas import Strict

router = Router(tags=["Labelling"], auth=auth.Bearer(leads_only=False))


class Message(Schema):
    role: str
    content: str


class CriterionOut(Schema):
    name: str
    values: list[str | int]
    question: str
    levels: dict[str, str]


class TaskOut(Schema):
    id: str
    prompt: str | list[Message]
    responses: list[str]
    context: list[str]
    reference: str | None
    fields: dict[str, str]
    guidelines: str
    criteria: list[CriterionOut]


class Next(Schema):
    task: TaskOut | None
    reason: str | None = None


class Answers(Strict):
    values: dict[str, str | int | float]
    seconds: float | None = None
    note: str = ""
    flagged: bool = False
    next: bool = Field(False, description="Also reply with the next task, which saves a call.")


class Stored(Schema):
    stored: bool
    task: TaskOut | None = None
    reason: str | None = None


def _prompt(prompt: Text) -> str | list[dict[str, str]]:
    return prompt if isinstance(prompt, str) else [{"role": t.role, "content": turn_text(t)} for t in turns(prompt)]


def _described(project: Project, hand: queue.Hand) -> dict[str, Any]:
    if not hand.tasks:
        return {"task": None, "reason": hand.idle}
    texts = labelling.shown_texts(hand.tasks[0])
    criteria = [
        {
            "name": criterion.name,
            "values": list(map(criterion.scale.typed, labelling.shown_values(criterion))),
            "question": criterion.question,
            "levels": criterion.levels,
        }
        for criterion in hand.criteria
    ]
    task = {
        "id": str(hand.tasks[0].pk),
        "prompt": _prompt(texts.prompt),
        "responses": list(map(plain, texts.responses)),
        "context": texts.passages,
        "reference": texts.reference or None,
        "fields": texts.fields(project.shown_fields),
        "guidelines": project.guidelines,
        "criteria": criteria,
    }
    return {"task": task, "reason": None}


@router.post("/projects/{project}/next", response=Next)
def next_task(request: HttpRequest, project: str) -> dict[str, Any]:
    """The caller's open task, or a new one. With none to give, the reason why."""
    token = auth.token_of(request)
    return _described(token.project, queue.deal(queue.annotator_for(token.project, token.user)))


@router.post("/tasks/{task}/label", response=Stored, exclude_unset=True)
def label(request: HttpRequest, task: str, answers: Answers) -> dict[str, Any]:
    """One value a criterion; for a pair, first, second or tie, as shown. Safe to repeat."""
    token = auth.token_of(request)
    found = access.own_task(token.project, token.user, task)
    if answers.next and not found.annotator.active:  # They left the team and came back.
        queue.annotator_for(token.project, token.user)
    with demand.held(token.project.pk):
        labelling.label(found, answers.values, seconds=answers.seconds, note=answers.note, flagged=answers.flagged)
        hand = queue.deal(found.annotator) if answers.next else None
    return {"stored": True} | (_described(token.project, hand) if hand else {})


@router.post("/tasks/{task}/skip", response=Stored, exclude_unset=True)
def skip(request: HttpRequest, task: str) -> dict[str, Any]:
    """Passes the item to someone else."""
    token = auth.token_of(request)
    labelling.skip(access.own_task(token.project, token.user, task))
    return {"stored": True}
