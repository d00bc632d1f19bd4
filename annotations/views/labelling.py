"""The labelling page. Nothing sent from here names an item, a model, a verdict or a stream."""

import hashlib
from typing import Annotated, Any, Literal

import msgspec
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_GET, require_POST

from annotations import access, demand, human_labels, labelling, queue, rich_text
from annotations.choices import choices
from annotations.errors import InputError
from annotations.models import Criterion, Project, Role, Task
from annotations.texts import plain

HAND = 2
"""The item on screen, and the next."""


class Step(msgspec.Struct):
    action: Literal["label", "skip", "undo", "renew", "release"]
    task: str = ""
    values: dict[str, str] = {}
    seconds: float = 0
    note: str = ""
    flagged: bool = False
    rubric: Annotated[int, msgspec.Meta(ge=1)] | None = None
    loaded: list[str] = []


@require_GET
@never_cache
@ensure_csrf_cookie
def page(request: HttpRequest, slug: str) -> HttpResponse:
    project, user = access.member_project(request, slug), access.user_of(request)
    annotator = queue.annotator_for(project, user)
    hand = queue.deal(annotator, HAND, practice=True)
    context = {
        "project": project,
        "leads": access.role_in(project, user) == Role.LEAD,
        "criteria": [(criterion, choices(criterion)) for criterion in hand.criteria],
        "done": annotator.tasks.filter(state=Task.State.DONE).count(),
        "hand": _described(project, hand, []),
        "max_note": labelling.MAX_NOTE,
    }
    return render(request, "labelling/page.html", context)


@require_POST
def step(request: HttpRequest, slug: str) -> HttpResponse:
    """Applies one action and tops up the hand, in one round trip."""
    project, user = access.member_project(request, slug), access.user_of(request)
    try:
        sent = msgspec.json.decode(request.body, type=Step)
        if sent.action == "release":
            queue.release(queue.annotator_for(project, user))
            return JsonResponse({})
        if sent.action == "renew":
            hand = queue.deal(queue.annotator_for(project, user), HAND, practice=True)
        else:
            task = access.own_task(project, user, sent.task)
            with demand.held(project.pk):
                _apply(sent, task)
                hand = queue.deal(task.annotator, HAND, practice=True)
    except (InputError, ValueError, msgspec.DecodeError) as error:
        return JsonResponse({"error": str(error)}, status=422)
    return JsonResponse(_described(project, hand, sent.loaded))


def _apply(sent: Step, task: Task) -> None:
    if sent.action == "label":
        labelling.label(
            task, sent.values, seconds=sent.seconds, note=sent.note, flagged=sent.flagged, rubric=sent.rubric
        )
    elif sent.action == "skip":
        labelling.skip(task, note=sent.note, flagged=sent.flagged)
    else:
        labelling.undo(task)


@require_GET
def differences(request: HttpRequest, slug: str, task: str) -> HttpResponse:
    """Of a pair's responses, or of a lone response and its reference."""
    texts = labelling.shown_texts(access.own_task(access.member_project(request, slug), access.user_of(request), task))
    first, second = [*map(plain, texts.responses), texts.reference][:2]
    return JsonResponse({"marked": rich_text.differences(first, second)[: len(texts.responses)]})


def _described(project: Project, hand: queue.Hand, loaded: list[str]) -> dict[str, Any]:
    def html(task: Task) -> str:
        texts = labelling.shown_texts(task)
        context = {"texts": texts, "fields": texts.fields(project.shown_fields).items(), "captions": ("1", "2")}
        return render_to_string("labelling/texts.html", context)

    return {
        "tasks": [
            {"id": task.pk, "html": html(task)} | _answer_key(task, hand.criteria)
            for task in hand.tasks
            if str(task.pk) not in loaded
        ],
        "idle": hand.idle,
        "rubric": project.rubric,
        "drawn": _fingerprint(project, hand.criteria),
    }


def _answer_key(task: Task, criteria: list[Criterion]) -> dict[str, dict[str, str]]:
    """The known labels, for a practice item only."""
    if task.purpose != Task.Purpose.PRACTICE:
        return {}
    key = {}
    for criterion in criteria:
        said = human_labels.by_item(criterion, human_labels.current_labels(criterion).filter(item=task.item_id))
        if task.item_id in said and (value := said[task.item_id].value):
            key[criterion.name] = labelling.shown_value(criterion, value, task.swapped)
    return {"practice": key}


def _fingerprint(project: Project, criteria: list[Criterion]) -> str:
    """Changes with anything that the page drew once, so that it knows to reload."""
    drawn = [project.rubric, [(c.name, c.values, c.question, c.levels) for c in criteria]]
    return hashlib.sha256(msgspec.json.encode(drawn)).hexdigest()[:12]
