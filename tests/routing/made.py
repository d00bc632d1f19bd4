"""A made-up project whose judge has a known fault: it favours the longer response, and people the better one."""

import numpy as np

from annotations.models import Criterion, Item
from calibrate.reports.frames import Frame
from calibrate.routing import gathering, refresh
from calibrate.routing.choices import active_judge
from calibrate.routing.replay import Case
from tests import data

MODELS = {"strong": 1.0, "middling": 0.0, "weak": -1.0}


def rows(count, bias=2.0, seed=0, noise=0.7, judge="judge", **more):
    """The items and verdicts, and each item's true label by id."""
    random, made, truth = np.random.default_rng(seed), [], {}
    for n in range(count):
        a, b = random.choice(list(MODELS), 2, replace=False).tolist()
        words = random.integers(5, 80, 2)
        merit = MODELS[a] - MODELS[b] + 1.5 * random.normal()
        item = {"id": f"item-{n}", "prompt": f"Question {n // 2}?", "model_a": a, "model_b": b}
        made.append(item | {"response_a": "ab " * words[0], "response_b": "cd " * words[1], "category": "xy"[n % 2]})
        for order in ("ab", "ba"):
            seen = merit + bias * np.log(words[0] / words[1]) + noise * random.normal()
            made.append(data.verdict(n, "a" if seen > 0 else "b", judge=judge, order=order, **more))
        truth[f"item-{n}"] = "a" if merit > 0 else "b"
    return made, truth


def labels(truth):
    return [{"item_id": key, "annotator": "panel-1", "label": value} for key, value in truth.items()]


def case_of(project, truth):
    """The project's items as a replay case, with their ids."""
    criterion, frame = Criterion.objects.get(project=project), Frame(project)
    keys = list(Item.objects.filter(batch__project=project).order_by("pk").values_list("key", flat=True))
    evidence = gathering.evidence(frame, criterion, active_judge(project))
    return Case(evidence, np.arange(len(keys)), np.array([criterion.scale.index[truth[key]] for key in keys])), keys


def work(project, count, truth, every=1):
    """Labels through the live queue, with the worker's step in between."""
    person, keys = data.annotator(project), []
    for _ in range(count // every):
        keys += data.work(person, every, truth.get)
        refresh.route(project)
    return keys
