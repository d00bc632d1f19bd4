"""The time and memory of a refit on a large project, and how long labelling takes meanwhile."""

import argparse
import multiprocessing
import os
import resource
import time

import django
import numpy as np

from benchmarks import public

MODELS, CATEGORIES, LABELS = 12, 12, 10_000


def build(size: int) -> None:
    """Pairs of 60-word responses with their summaries, as an import leaves them, and a random sample of labels."""
    from annotations import bulk, db, leases
    from annotations.models import Annotator, Batch, Content, Criterion, Intake, Item, Label, Project
    from annotations.texts import Texts
    from judges.models import Judge, Summary

    random, values = np.random.default_rng(0), ["a", "tie", "b"]
    project = Project.objects.create(slug="large", name="large", pairs=True)
    intake = Intake.objects.create(project=project, state="routed", lease_until=leases.lease_end())
    batch = Batch.objects.create(project=project, name="default", size=size)
    criterion = Criterion.objects.create(project=project, name="overall", kind="pair", values=values)
    judge = Judge.objects.create(project=project, name="judge")
    a, length, (u, v) = (
        random.integers(MODELS, size=size),
        random.integers(50, 900, (2, size)),
        random.random((2, size)),
    )
    b, merit = (a + random.integers(1, MODELS, size)) % MODELS, random.normal(size=size)
    merit += (a - b) / MODELS
    vote = np.sign(merit + np.log(length[0] / length[1]) / 2 + random.normal(0, 0.7, (2, size))).mean(axis=0)
    texts = [" ".join(f"w{word}" for word in random.integers(500, size=60)) for _ in range(100)]
    bodies = [Texts(texts[n][:80], [texts[n], texts[n - 1]]).dump() for n in range(100)]
    ids, entropy = np.arange(1, size + 1), (vote == 0) * np.log(2)
    items = {
        "id": ids,
        "key": ids.astype(str),
        "digest": ids,
        "question": ids // 4,
        "u": u,
        "v": v,
        "priority": entropy,
    }
    items |= {"model_a": a.astype(str), "model_b": b.astype(str), "length_a": length[0], "length_b": length[1]}
    items |= {
        "category": (ids // 4 % CATEGORIES).astype(str),
        "batch_id": ids * 0 + batch.pk,
        "intake_id": ids * 0 + intake.pk,
    }
    for rows in np.array_split(ids - 1, size // 50_000 + 1):
        with db.locked(project.pk):
            bulk.insert(Item, list(items), zip(*(column[rows].tolist() for column in items.values()), strict=True))
            bulk.insert(Content, ["item_id", "body"], ((n + 1, bodies[n % 100]) for n in rows.tolist()))
            said = (
                (n + 1, judge.pk, criterion.pk, values[int(1 - vote[n])], entropy[n], vote[n]) for n in rows.tolist()
            )
            bulk.insert(Summary, ["item_id", "judge_id", "criterion_id", "value", "entropy", "score"], said)
    who = {
        "criterion": criterion,
        "annotator": Annotator.objects.create(project=project, name="simulated"),
        "intake": intake,
    }
    Label.objects.bulk_create(
        Label(item_id=n + 1, value="a" if merit[n] > 0 else "b", source="random", **who)
        for n in range(min(LABELS, size // 5))
    )
    Item.objects.filter(pk__lte=min(LABELS, size // 5)).update(wanted=0)
    bulk.analyse()


def _in_a_process(name: str, size: int) -> None:
    django.setup()
    from annotations.models import Project
    from calibrate.models.routing import Fit
    from calibrate.routing import learning, refresh

    if name == "build":
        build(size)
        return
    learning.forget(project := Project.objects.get())
    started = np.array([time.perf_counter(), time.process_time()])
    refresh.learn(project)
    wall, cpu = np.array([time.perf_counter(), time.process_time()]) - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: {wall:.0f} s ({cpu:.0f} s of CPU), {peak:.2f} GB, {Fit.objects.get().changed:,} corrections")


def _start(name: str, size: int) -> multiprocessing.process.BaseProcess:
    process = multiprocessing.get_context("spawn").Process(target=_in_a_process, args=(name, size))
    process.start()
    return process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    size = parser.parse_args().items
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As in the worker, for the processes started below.
    with public.scratch_install():
        from annotations import accounts, labelling, queue
        from annotations.models import Project

        _start("build", size).join()
        _start("First refit, which reads every text", size).join()
        person = queue.annotator_for(Project.objects.get(), accounts.user_for("annotator@example.com"))

        def label() -> float:
            time.sleep(0.05)
            started = time.perf_counter()
            labelling.label(queue.deal(person).tasks[0], {"overall": "first"})
            return 1000 * (time.perf_counter() - started)

        times = {"alone": [label() for _ in range(100)], "during the refit": []}
        refit = _start("Later refit", size)
        while refit.is_alive():
            times["during the refit"].append(label())
        for when, took in times.items():
            print(f"A label and the next item, {when}: median {np.median(took):.0f} ms, longest {max(took):.0f} ms")


if __name__ == "__main__":
    main()
