"""Made-up rows, the public data sets, and short ways to import, label and report."""

import json
from pathlib import Path

import pytest

from annotations import accounts, labelling, queue
from annotations.models import Project
from calibrate import jobs
from calibrate.files import importer, native
from calibrate.files.outcome import Options
from calibrate.files.records import Place
from calibrate.models.jobs import Job
from calibrate.reports.project import report

SHARED = Path(__file__).resolve().parents[2] / "shared"
SETS = ["vicuna80_prd", "llmbar", "pandalm", "nq301", "llm_rubric"]


def shared(name):
    """A file or folder of the reference material, which is not part of the project."""
    if not (SHARED / name).exists():
        pytest.skip(f"the reference material ({name}) is not beside this clone")
    return SHARED / name


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").split("\n") if line]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def pairs(count, start=0):
    return [
        {"id": f"item-{n}", "prompt": f"Question {n}?", "response_a": f"Apple {n}", "response_b": f"Banana {n}"}
        | {"model_a": "model-apple", "model_b": "model-banana"}
        for n in range(start, start + count)
    ]


def singles(count, start=0):
    return [
        {"id": f"item-{n}", "prompt": f"Question {n}?", "response": f"Answer {n}"} for n in range(start, start + count)
    ]


def verdict(n, value, judge="judge", **more):
    return {"item_id": f"item-{n}", "judge": judge, "verdict": value} | more


def label(n, value, annotator="panel-1", **more):
    return {"item_id": f"item-{n}", "annotator": annotator, "label": value} | more


def both_orders(count, conflicted=()):
    """The judge prefers a, except that on the conflicted items it prefers whichever came first."""
    return [
        verdict(n, order[0] if n in conflicted else "a", order=order) for n in range(count) for order in ("ab", "ba")
    ]


def load(rows, slug="p", **options):
    """Imports rows of any kind into a project with a fixed seed, and returns the project."""
    project = Project.objects.get_or_create(slug=slug, defaults={"name": slug, "seed": "fixed"})[0]
    placed = ((Place("rows", line), row) for line, row in enumerate(rows, 1))
    project.imported = importer.run(project, native.read(placed, textual=False), Options(**options))
    return project


def member(project, name="annotator-1", role="annotator"):
    user = accounts.user_for(f"{name}@example.com")
    accounts.join(project, user, role)
    return user


def annotator(project, name="annotator-1"):
    return queue.annotator_for(project, member(project, name))


def take(person):
    (task,) = queue.deal(person).tasks
    return task


def answer(task, value, **options):
    """Labels the task's one criterion. For a pair, `value` names the response."""
    slots = {"a": "second", "b": "first"} if task.swapped else {"a": "first", "b": "second"}
    labelling.label(task, {"overall": slots.get(value, value)}, **options)


def work(person, count, truth=lambda key: "a"):
    """Labels the next items, and returns their ids."""
    keys = []
    for _ in range(count):
        task = take(person)
        answer(task, truth(task.item.key), seconds=10)
        keys.append(task.item.key)
    return keys


def figures(project, judge="judge", criterion="overall", **options):
    project.refresh_from_db()
    found = report(project, **options).figures
    return {f.name: f for f in found if f.judge in (judge, None) and f.criterion in (criterion, None)}


def run_jobs():
    """Does what a worker would, here and now."""
    while waiting := list(Job.objects.filter(state=Job.State.WAITING).values_list("pk", flat=True)):
        for pk in waiting:
            jobs.perform.call(pk)
