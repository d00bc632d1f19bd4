"""Purging, backing up and deleting a project that has used every feature."""

import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection

from annotations import accounts, projects
from annotations.models import Criterion, Invitation, Item, Project
from calibrate import bundles, lifecycle, purge, rubrics
from calibrate.audits import families, probes, revising, trials
from calibrate.backups import archive, saving
from calibrate.files import history, uploads
from calibrate.gold import Filters
from calibrate.goldsets import sets
from calibrate.judging import runs, verifier
from calibrate.models.jobs import Job
from calibrate.routing import refresh
from judges import engine, versions
from judges.models import Verdict
from tests import data, services
from tests.gold.helpers import tables
from tests.judging import fixtures

POLICY = "Refunds are given within thirty days of a purchase."
CANNED = "I am sorry, but I cannot help you with that request."


def mark(n):
    return f"zq{n:03}xk"


def item(n):
    prompt = [
        {"role": "system", "content": POLICY},
        {"role": "user", "content": f"Where has order {mark(n)} got to, please?"},
    ]
    return {"id": f"item-{n}", "prompt": prompt, "response": answer(n), "reference": CANNED, "ticket": mark(n)}


def answer(n):
    return f'Your "parcel" {mark(n)} left the café\nthis morning.'


def quotes_all_it_sees(call):
    seen = " ".join(re.findall(r"zq\d+xk", call.system + call.user))
    return f"I read {seen}.\nVerdict: [[{'pass' if '0xk' in call.user or '5xk' in call.user else 'fail'}]]"


def our_models():
    ours = [apps.get_app_config(app) for app in ("annotations", "judges", "calibrate")]
    return [model for app in ours for model in app.get_models(include_auto_created=True)]


def holders(text):
    with connection.cursor() as cursor:
        names = connection.introspection.table_names()
        return {name for name in names if text in str(cursor.execute(f'SELECT * FROM "{name}"').fetchall())}


def filled():
    return {model._meta.label for model in our_models() if model._base_manager.exists()}


@pytest.fixture
def busy(db, mock, tmp_path, signed_in):
    """`example` is a gold example, and is quoted by a lead. `verified` came through the verifier."""
    project = data.load([*map(item, range(80)), *(data.label(n, "pass") for n in range(60))], labels_random=True)
    lead, criterion, mock.script = data.member(project, "lead", "lead"), Criterion.objects.get(), quotes_all_it_sees
    example = Item.objects.get(pk=min(revising.settled(criterion, "dev")))
    project.example = int(example.key.split("-")[1])
    quoting = f"{POLICY}\r\nPass: {CANNED}\r\nFail: " + answer(project.example).replace("\n", "\r\n")
    for _ in range(2):
        with rubrics.new_version(project, lead, "Edited the guidelines.") as current:
            current.guidelines = quoting
            current.save()
            Criterion.objects.update(levels={"fail": quoting})
    first = fixtures.define(project, mock, samples=1, input_price=1, output_price=1)
    fixtures.run(first)
    drafted = f"{answer(project.example)}\n{revising.draft(first, criterion)}".replace("I read", "")
    second = revising.revise(first, criterion, re.sub(r"(zq\d+xk ?)+\.", "", drafted), [example.pk])
    runs.perform(trials.begin(first.judge, second, runs.create)[1])
    probes.run(first, criterion, ["padding"], 10)
    verifier.verify(project, item(100))
    (tmp_path / "items.jsonl").touch()
    bundles.remember(project, tmp_path)
    families.assign(project, {"mock-1": "acme"})
    sets.freeze(project, "v1", Filters())
    for _ in range(2):
        task = data.take(data.annotator(project))
        data.answer(task, "pass", note=f"About {task.item.content.texts.extra['ticket']}")
    project.noted = int(task.item.key.split("-")[1])
    (tmp_path / "more.csv").write_text(f"id,asked,response\nitem-101,{mark(101)},Yes\n")
    call_command("import", "p", tmp_path / "more.csv", "--map", "prompt=asked")
    uploads.store(project, [SimpleUploadedFile("waiting.csv", mark(101).encode())])
    Job.objects.create(project=project, handler="import", state=Job.State.FAILED, error=f"Line 2 has {mark(101)}")
    accounts.issue_token(project, lead, "lead")
    Invitation.objects.create(project=project, role="lead", digest="d", expires=project.created)
    project.refresh_from_db()
    refresh.learn(project)
    assert signed_in(project).get("/p/p/gold").status_code == 200
    # A table that is added later fails here, until this project fills it.
    assert {model._meta.label for model in our_models()} - filled() == {"calibrate.UnfinishedPurge"}
    return project


def test_a_purge_leaves_the_texts_in_no_table(busy, mock, signed_in):
    gone = [busy.example, busy.noted, 100, 101]
    choice = purge.Choice([f"item-{n}" for n in gone])
    assert len({name for n in gone for name in holders(mark(n))}) == 12
    verdicts = Counter(Verdict.objects.values_list("judge", "value"))
    would = purge.preview(busy, choice)
    page = signed_in(busy).post("/p/p/purge", {"ids": "\n".join(choice.ids)}).text
    assert "quoted: the guidelines, the criterion overall" in page and "erased too: judge, judge v2." in page

    assert purge.purge(busy, choice) == would

    assert not [(n, table) for n in gone for table in holders(mark(n))]
    assert Counter(Verdict.objects.values_list("judge", "value")) == verdicts
    assert Project.objects.get().guidelines == f"{POLICY}\nPass: {CANNED}\nFail: [erased]"
    assert "Fail: [erased]" in sets.markdown(sets.find(busy, "v1"))
    mock.calls.clear()
    fixtures.run(versions.named(busy, "judge v2"))
    assert mock.calls and not [n for n in gone for call in mock.calls if mark(n) in call.system + call.user]


def test_only_the_judge_that_had_the_example_loses_its_reasoning_on_other_items(db, mock):
    project, mock.script = (
        data.load([*map(item, range(8)), *(data.label(n, "pass") for n in range(8))]),
        quotes_all_it_sees,
    )
    criterion = Criterion.objects.get()
    example = Item.objects.get(pk=min(revising.settled(criterion, "dev")))
    fixtures.run(first := fixtures.define(project, mock, samples=1))
    fixtures.run(revising.revise(first, criterion, None, [example.pk]))
    assert purge.purge(project, purge.Choice([example.key])) == purge.Outcome(1, [], taught=["judge v2"])
    assert not holders(mark(int(example.key[5:])))
    assert Counter(Verdict.objects.exclude(rationale="").values_list("judge__name", flat=True)) == {"judge": 7}


def test_a_run_that_is_sending_the_example_is_paused_and_resumes_without_it(transactional_db, mock, monkeypatch):
    monkeypatch.setattr(engine, "TICK", 0)
    project = data.load([*map(item, range(60)), *(data.label(n, "pass") for n in range(8))])
    criterion = Criterion.objects.get()
    example = Item.objects.get(pk=min(revising.settled(criterion, "dev")))
    paused, secret = threading.Event(), mark(int(example.key[5:]))
    mock.script = lambda call: (call.number < 2 or paused.wait(90)) and quotes_all_it_sees(call)
    first = fixtures.define(project, mock, samples=1, endpoint={"concurrency": 2})
    run = runs.create(revising.revise(first, criterion, None, [example.pk]))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lambda: (runs.perform(run), connection.close()))
        services.wait_until(lambda: len(mock.calls) > 2, "the first replies")
        assert purge.purge(project, purge.Choice([example.key]), progress=lambda _: paused.set()).paused == 1
        running.result()
    assert not holders(secret)
    assert runs.perform(runs.steer(run, "resume")).state == "done"
    assert not holders(secret) and Verdict.objects.exclude(item=example).count() == 59


def test_a_restore_gives_back_every_table_and_reuses_no_id(busy, install, tmp_path):
    data.load([item(102)])
    undone = Item.objects.get(key="item-102")
    history.undo(busy, undone.intake_id)
    saving.back_up(tmp_path / "before.zip")
    install.run("restore", "before.zip")
    install.run("backup", "after.zip")
    before = tables(tmp_path / "before.zip")
    assert before == tables(tmp_path / "after.zip")
    assert all(len(before[model._meta.db_table]) == model._base_manager.count() for model in our_models())
    assert archive.read_manifest(tmp_path / "after.zip").tables["annotations_item"].last_id == undone.pk


def test_deleting_the_project_leaves_only_what_the_server_shares(busy):
    lifecycle.delete(projects.find("p"), busy.name, data.member(busy, "lead", "lead"))
    data.run_jobs()
    assert filled() == {"annotations.User", "annotations.Event", "judges.Endpoint"}
    assert not holders("zq0")
