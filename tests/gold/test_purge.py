import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from annotations import queue
from annotations.errors import InputError
from annotations.models import Content, Event, Intake, Item, Task
from calibrate import bundles, jobs, purge, scrubbing
from calibrate.gold import Filters
from calibrate.goldsets import differences, sets
from calibrate.models.gold import GoldRow, UnfinishedPurge
from calibrate.models.jobs import Job
from judges.models import Run, Verdict
from tests import data, services
from tests.gold.helpers import rows, team_project
from tests.judging import fixtures
from tests.judging.servers import prefers_apple

SECRET = "zq7secret9xk"
KEPT = "zq7public9xk"


def purged():
    return sorted(Item.objects.filter(purged__gt=0).values_list("batch__name", "key"))


def marked(n):
    word = SECRET if n % 2 else KEPT
    texts = {field: f"{word} {field} {n}" for field in ("prompt", "response", "reference", "group", "ticket")}
    return [
        {"id": f"item-{n}", "context": [word * (2000 if n < 4 else 1)], **texts},
        data.verdict(n, "pass", rationale=f"It says {word}"),
        *([data.label(n, "pass")] if n >= 2 else []),
    ]


def stored_bytes(install, postgres):
    """Of every file that holds the installation's data, but for PostgreSQL's write-ahead log."""
    files = list((install.folder / "home").rglob("*"))
    if url := install.environment.get("DATABASE_URL"):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CHECKPOINT")
            (oid,) = connection.execute("SELECT oid FROM pg_database WHERE datname = current_database()").fetchone()
        files += (postgres.folder / "data" / "base" / str(oid)).iterdir()
    return b"".join(path.read_bytes() for path in files if path.is_file())


def unpacked(path):
    with ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_erased_text_is_nowhere_in_the_database_files_or_a_new_backup(request, install):
    postgres = request.getfixturevalue("postgres") if "DATABASE_URL" in install.environment else None
    lead = install.run("token", "lead@example.com", "--project", "p", "--role", "lead").strip()
    file = data.write_jsonl(install.folder / "rows.jsonl", [row for n in range(300) for row in marked(n)])
    with install.serving(), install.client(lead) as client:
        client.post("/projects/p/import", files={"files": ("rows.jsonl", file.read_bytes())}).raise_for_status()
        for _ in range(2):
            task = client.post("/projects/p/next").json()["task"]
            answer = {"values": {"overall": "fail"}, "note": f"I read {task['prompt']}"}
            client.post(f"/tasks/{task['id']}/label", json=answer).raise_for_status()
        client.post("/projects/p/gold-sets", json={"name": "v1"}).raise_for_status()
        figures = client.get("/projects/p/report").json()["figures"]
        if postgres:  # Autovacuum does this in time, and so copies values into the planner's statistics.
            with psycopg.connect(install.environment["DATABASE_URL"], autocommit=True) as direct:
                direct.execute(
                    "INSERT INTO calibrate_cache VALUES ('a', %(s)s, now()), ('b', %(s)s, now())", {"s": SECRET}
                )
                direct.execute("ANALYZE")
        (install.folder / "home" / "before-upgrade").mkdir()
        install.run("backup", "home/before-upgrade/schema-0.zip")
        assert SECRET.encode() in stored_bytes(install, postgres)
        assert SECRET.encode() in unpacked(install.folder / "home/before-upgrade/schema-0.zip")

        assert "v1" in install.run("purge", "p", "--id", *(f"item-{n}" for n in range(1, 300, 2)))

        install.run("backup", "after.zip")
        for content in (stored_bytes(install, postgres), unpacked(install.folder / "after.zip")):
            assert content.count(SECRET.encode()) == 0
            assert KEPT.encode() in content
        assert not list((install.folder / "home" / "before-upgrade").iterdir())
        assert "withdrawn" in client.get("/projects/p/export?set=v1").json()["error"]
        after = client.get("/projects/p/report").json()["figures"]
        assert [(f["name"], f["value"]) for f in after] == [(f["name"], f["value"]) for f in figures]


def test_a_reader_that_keeps_an_old_copy_is_reported_and_the_next_purge_finishes(request, install):
    url = install.environment.get("DATABASE_URL")
    install.run("import", "p", data.write_jsonl(install.folder / "rows.jsonl", [*marked(0), *marked(1)]))
    impatient = (
        "import calibrate.cli as c, django; django.setup(); from calibrate import scrubbing as s; s.PATIENCE = 0"
    )
    hurried = services.Install(install.folder, [install.command[0], "-c", f"{impatient}; c.main()"])
    hurried.environment = install.environment | {"DJANGO_SETTINGS_MODULE": "calibrate.settings"}
    reader = (
        psycopg.connect(url, autocommit=True) if url else sqlite3.connect(install.folder / "home/calibrate.sqlite3")
    )
    with closing(reader):
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ" if url else "BEGIN")
        reader.execute("SELECT * FROM annotations_content").fetchall()
        assert "Run the purge again" in hurried.attempt("purge", "p", "--id", "item-1").stderr
    install.run("purge", "p", "--id", "item-1")
    assert stored_bytes(install, url and request.getfixturevalue("postgres")).count(SECRET.encode()) == 0


def test_no_table_keeps_what_a_judge_said_of_a_purged_item(db, mock):
    def holders():
        with connection.cursor() as cursor:
            tables = connection.introspection.table_names()
            return {table for table in tables if SECRET in str(cursor.execute(f'SELECT * FROM "{table}"').fetchall())}

    project = data.load([*marked(2), *marked(3)])
    mock.script = lambda call: f"It says {SECRET if SECRET in call.user else KEPT}.\n{prefers_apple(call)}"
    version = fixtures.define(project, mock, "model-judge", input_price=10, output_price=50)
    fixtures.run(version)
    Run.objects.update(error=f"The provider refused {SECRET}")
    cost = data.figures(project, "model-judge")["judge_cost"].value
    assert holders() == {"annotations_content", "judges_verdict", "judges_answer", "judges_run"}
    purge.purge(project, purge.Choice(["item-3"]))
    fixtures.run(version)
    assert not holders()
    assert data.figures(project, "model-judge")["judge_cost"].value == cost > 0


def test_only_the_sets_that_held_the_items_are_withdrawn(db):
    project = team_project()
    for category in ("maths", "code"):
        sets.freeze(project, category, Filters(categories=[category]))
    before = rows(project, gold_set="code")
    assert purge.preview(project, purge.Choice(["item-0"])) == purge.Outcome(1, ["maths"])
    assert not purged()
    assert purge.purge(project, purge.Choice(["item-0"])) == purge.Outcome(1, ["maths"])
    with pytest.raises(InputError, match="withdrawn"):
        rows(project, gold_set="maths")
    assert rows(project, gold_set="code") == before
    assert [row["id"] for row in rows(project)] == ["item-1", "item-2", "item-3"]
    assert differences.between(project, "maths").counts["removed"] == 1
    assert [event.text.split()[0] for event in Event.objects.all()].count("Withdrew") == 1
    assert Event.objects.filter(text="Purged the texts of 1 item.").exists()


def test_age_counts_from_the_import(db, capsys):
    data.load(data.singles(2))
    Intake.objects.update(created=timezone.now() - timedelta(days=31))
    data.load(data.singles(1, start=2))
    call_command("purge", "p", "--older-than", "32")
    call_command("purge", "p", "--older-than", "30", "--dry-run")
    assert not purged() and "Items to erase: 2" in capsys.readouterr().out
    call_command("purge", "p", "--older-than", "30")
    assert purged() == [("default", "item-0"), ("default", "item-1")]


def test_an_unknown_or_ambiguous_id_erases_nothing(db):
    data.load(data.singles(2))
    data.load(data.singles(1), batch="later")
    data.load(data.singles(2), slug="other")
    for arguments, message in [
        (["--id", "item-1", "item-9"], "no item 'item-9'"),
        (["--id", "item-1", "item-0"], "several batches"),
        (["--older-than", "-1"], "from 0 to"),
        (["--older-than", "nan"], "from 0 to"),
    ]:
        with pytest.raises(CommandError, match=message):
            call_command("purge", "p", *arguments)
    assert not purged()
    call_command("purge", "p", "--id", "item-0", "--batch", "later")
    assert purged() == [("later", "item-0")]
    call_command("purge", "p", "--id", "item-0", "--all-batches")
    assert purged() == [("default", "item-0"), ("later", "item-0")]


def test_a_purge_that_died_is_finished_by_the_next(transactional_db, monkeypatch):
    project = data.load([row for n in range(4) for row in marked(n)])
    sets.freeze(project, "v1", Filters())
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(sets, "erase", lambda *_: 1 / 0)
        purge.purge(project, purge.Choice(["item-1", "item-3"]))
    assert purge.purge(project, purge.Choice(older_than=999)) == purge.Outcome(0, ["v1"])
    assert not GoldRow.objects.filter(line__contains=SECRET) and not Verdict.objects.filter(rationale__contains=SECRET)
    assert not UnfinishedPurge.objects.exists()
    monkeypatch.setattr(scrubbing, "scrub", lambda: 1 / 0)
    assert purge.purge(project, purge.Choice(older_than=999)).items == 0


def test_a_long_rewrite_waits_for_a_pause_in_labelling(transactional_db, monkeypatch):
    project, rewrites = data.load(data.singles(4)), []
    monkeypatch.setattr(scrubbing, "scrub", lambda: rewrites.append(1))
    task = data.take(data.annotator(project))
    others = [key for key in (f"item-{n}" for n in range(4)) if key != task.item.key]
    monkeypatch.setattr(scrubbing, "QUICK_BYTES", 0)
    assert not purge.purge(project, purge.Choice(others[:1], now=True)).rewrite_waiting and len(rewrites) == 1
    assert purge.purge(project, purge.Choice(others[1:2])).rewrite_waiting
    assert (len(purged()), len(rewrites)) == (2, 1)

    def leave(_):
        assert len(rewrites) == 1
        Task.objects.update(expires=timezone.now())

    monkeypatch.setattr(jobs.stopping, "wait", leave)
    jobs.perform.call(Job.objects.get(handler=jobs.path_of(purge.rewrite_job)).pk)
    assert len(rewrites) == 2 and not UnfinishedPurge.objects.exists()


def test_a_studys_bundle_loses_the_items_and_one_that_has_gone_is_named(db, tmp_path):
    def pair(question, word, other):
        texts = {"prompt": word, "response_a": word, "response_b": word, "model_a": "m1", "model_b": other}
        return {"id": f"{question}:{other}", "group": question, **texts}

    items = [pair("q1", SECRET, "m2"), pair("q2", KEPT, "m2"), pair("q2", KEPT, "m3") | {"response_b": SECRET}]
    files = {
        "items": items,
        "questions": [{"id": "q1", "prompt": SECRET}, {"id": "q2", "prompt": KEPT}],
        "answers": [
            {"model": item[f"model_{side}"], "question": item["group"], "answer": item[f"response_{side}"]}
            for item in items
            for side in "ab"
        ],
        "verdicts": [{"item_id": item["id"], "rationale": item["response_b"]} for item in items],
    }
    paths = [data.write_jsonl(tmp_path / f"{name}.jsonl", content) for name, content in files.items()]
    project = data.load(items)
    for folder in (tmp_path, tmp_path / "moved"):
        bundles.remember(project, folder)
    outcome = purge.purge(project, purge.Choice(["q1:m2", "q2:m3"]))
    assert (outcome.bundles, outcome.bundles_missed) == ([str(tmp_path)], [str(tmp_path / "moved")])
    assert sorted(tmp_path.iterdir()) == sorted(paths)
    assert all(SECRET not in path.read_text() and KEPT in path.read_text() for path in paths)


def test_by_page_it_asks_first(db, signed_in):
    project = team_project()
    sets.freeze(project, "v1", Filters())
    client, asked = signed_in(project), {"ids": "item-0\r\n\r\nitem-5\r\n"}
    assert "no item" in client.post("/p/p/purge", {"ids": "nothing", "confirm": "1"}).text
    assert "Give either" in client.post("/p/p/purge", {"confirm": "1"}).text
    page = client.post("/p/p/purge", asked).text
    assert "Erase the texts of 2 items?" in page and "withdrawn: v1" in page and not Job.objects.exists()
    status = client.post("/p/p/purge", asked | {"confirm": "1"}).url
    jobs.perform.call(int(Path(status).name))
    assert "Erased the texts of 2 items" in client.get(status).text
    assert len(purged()) == 2


def test_by_api(db, api):
    project = team_project()

    def ask(client, **body):
        return client.post("/api/v1/projects/p/purge", {"ids": ["item-0"], **body}, "application/json")

    assert ask(api(project, "annotator-1", "annotator")).status_code == 403
    assert ask(api(project), dryrun=True).status_code == 422
    assert ask(api(project), dry_run=True).json()["items"] == 1 and not purged()
    assert [ask(api(project)).json()["items"] for _ in range(2)] == [1, 0]


def test_the_queue_and_the_estimate_carry_on(db):
    project = data.load([*data.pairs(200), *data.both_orders(200, conflicted=range(0, 200, 5))])
    person = data.annotator(project)
    labelled = data.work(person, 4)
    gone = {data.take(person).item.key, *(f"item-{n}" for n in range(0, 200, 7))}
    purge.purge(project, purge.Choice(list(gone)))
    served = data.work(person, 200 - len(gone | set(labelled)))
    assert gone.isdisjoint(served) and not queue.deal(person).tasks
    assert data.figures(project)["accuracy"].n == len(labelled) + len(served)


def test_importing_the_file_again_brings_no_text_back(db):
    project = data.load(marked(1))
    purge.purge(project, purge.Choice(["item-1"]))
    data.load([*marked(1), data.verdict(1, "fail", judge="another", rationale=SECRET)])
    assert SECRET not in json.dumps([*Content.objects.values(), *Verdict.objects.values()])
