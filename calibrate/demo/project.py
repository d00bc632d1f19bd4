"""Builds the demo through the real importer and the real queue."""

from collections.abc import Iterator
from random import Random
from typing import Any

from django.db import transaction

from annotations import accounts, labelling, queue
from annotations.errors import InputError
from annotations.models import Criterion, Project, Role
from calibrate.demo import problems
from calibrate.files import importer, native
from calibrate.files.outcome import Options
from calibrate.files.records import Place

SLUG = "demo"
ITEMS, LABELS = 600, 200
# Each model's chance of being right, and of padding its answer.
_MODELS = {"terse-model": (0.75, 0.1), "wordy-model": (0.6, 0.85), "small-model": (0.4, 0.4)}
# Each judge's bonus for the first slot and for every hundred characters, its noise, and its price.
_JUDGES = {"first-slot-judge": (0.7, 0.15, 0.6, 0.0021), "length-judge": (0.1, 0.9, 0.7, 0.0004)}
_GUIDELINES = """Choose the response that you would rather have received.

1. A **correct** answer beats a wrong one. Check it against the context or the tool's result.
2. If both are correct, or both wrong, prefer the one that **shows how it got there**.
3. Greetings, sign-offs and length earn nothing. If that is all that differs, it is a **tie**.
"""


def _side(lead: float, margin: float) -> str:
    return "a" if lead > margin else "b" if lead < -margin else "tie"


def _rows(random: Random, truth: dict[str, float]) -> Iterator[dict[str, Any]]:
    for number in range(1, ITEMS + 1):
        key, asked, models = f"pair-{number:03}", problems.problem(random), random.sample(list(_MODELS), 2)
        a = b = ""
        while a == b:
            (a, quality_a), (b, quality_b) = (
                problems.response(random, asked, skill=_MODELS[m][0], wordiness=_MODELS[m][1]) for m in models
            )
        truth[key] = quality_a - quality_b
        item = {"id": key, "prompt": asked.prompt, "context": asked.context, "category": asked.category}
        yield item | {"response_a": a, "response_b": b, "model_a": models[0], "model_b": models[1]}
        for judge, (first_slot, length, noise, price) in _JUDGES.items():
            impression = truth[key] + length * (len(a) - len(b)) / 100 + random.gauss(0, noise / 2)
            for order, sample in ((order, sample) for order in ("ab", "ba") for sample in range(2)):
                verdict = _side(
                    impression + first_slot * (1 if order == "ab" else -1) + random.gauss(0, noise / 2), 0.4
                )
                slot = "first" if verdict == order[0] else "second"
                merit = "more thorough" if (len(a) > len(b)) == (verdict == "a") else "more accurate"
                reason = (
                    "Neither response is clearly better." if verdict == "tie" else f"The {slot} response is {merit}."
                )
                row = {"item_id": key, "judge": judge, "order": order, "sample": sample, "verdict": verdict}
                yield row | {"rationale": f"{reason} (Simulated.)", "cost_usd": price}


@transaction.atomic
def create() -> Project:
    """The same project every time. It is left as it is if it exists."""
    if project := Project.objects.filter(slug=SLUG).first():
        if not project.simulated:
            raise InputError(f"A project of your own is called {SLUG}, so the simulated one cannot be added.")
        return project
    project = Project.objects.create(
        slug=SLUG,
        name="Demo",
        seed=SLUG,
        simulated=True,
        guidelines=_GUIDELINES,
        hourly_rate=30,
        overlap=0.2,
        budget="60%",
    )
    random, truth = Random(7), dict[str, float]()
    rows = ((Place(SLUG, line), row) for line, row in enumerate(_rows(random, truth), 1))
    importer.run(project, native.read(rows, textual=False), Options())
    Criterion.objects.filter(project=project).update(question="Which response is better?", declared=True)

    users = [accounts.user_for(f"simulated-{number}@demo.invalid") for number in (1, 2)]
    for user in users:
        accounts.join(project, user, Role.ANNOTATOR)
    annotators = [queue.annotator_for(project, user) for user in users]
    for turn in range(LABELS):
        (task,) = queue.deal(annotators[turn % 2]).tasks
        lead = (truth[task.item.key] + random.gauss(0, 0.25)) * (-1 if task.swapped else 1)
        answer = {"a": "first", "b": "second", "tie": "tie"}[_side(lead, 0.5)]
        labelling.label(task, {"overall": answer}, seconds=round(random.lognormvariate(3.1, 0.4), 1))
    return project
