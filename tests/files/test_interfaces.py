"""Importing through the upload page and the API, and surviving a killed process."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotations import projects
from calibrate import jobs
from calibrate.models.jobs import Job
from calibrate.models.uploads import UploadPart
from tests import data
from tests.files.helpers import items, labels, scales


def upload(name, rows):
    return SimpleUploadedFile(name, "".join(json.dumps(row) + "\n" for row in rows).encode())


def finish(client, response):
    """Plays the worker, and returns the page that the lead then sees."""
    for job in Job.objects.filter(state="waiting"):
        jobs.perform.call(job.pk)
    return client.get(response.url).text


@pytest.fixture
def project(db):
    return projects.create("p")


def test_the_page_imports_in_the_background(project, signed_in):
    client = signed_in(project)
    files = [upload("v.jsonl", [data.verdict(0, 2)]), upload("i.jsonl", data.singles(2))]
    response = client.post("/p/p/import", {"files": files, "batch": "week 1", "scale": "1-5"})
    assert "Waiting for a worker" in client.get(response.url).text
    assert "2 items, 1 verdict" in finish(client, response)
    assert scales() == {"overall": "1 to 5"}
    assert "week 1" in client.get("/p/p/import").text
    assert not UploadPart.objects.exists()


def test_the_page_shows_why_nothing_was_imported(project, signed_in):
    client = signed_in(project)
    response = client.post("/p/p/import", {"files": [upload("a.jsonl", [*data.singles(1), data.verdict(4, "pass")])]})
    assert "a.jsonl, line 2, column item_id" in finish(client, response)
    assert not items()


def test_the_api_takes_files_and_rows(project, api):
    client = api(project)
    report = client.post("/api/v1/projects/p/import", {"files": [upload("i.jsonl", data.pairs(2))]}).json()
    assert report["items"] == 2
    body = {"items": data.pairs(3), "labels": [data.label(2, "B")], "labels_random": True}
    report = client.post("/api/v1/projects/p/records", body, content_type="application/json").json()
    assert (report["items"], report["known_items"]) == (1, 2)
    assert labels("value", "source") == [("b", "random")]
    bad = client.post("/api/v1/projects/p/records", {"labels": [data.label(7, "a")]}, content_type="application/json")
    assert bad.status_code in (400, 422)
    assert "labels, line 1, column item_id" in bad.text


def test_an_annotator_cannot_import(project, api, signed_in):
    for client, url in ((api, "/api/v1/projects/p/import"), (signed_in, "/p/p/import")):
        files = {"files": [upload("i.jsonl", data.pairs(1))]}
        assert client(project, "someone", "annotator").post(url, files).status_code == 403
    assert not items()


def test_a_killed_import_shows_nothing_and_can_be_run_again(install, tmp_path):
    def shell(code):
        return install.run("shell", "-v0", "-c", f"from annotations.models import *; {code}").split()

    install.run("import", "p", data.write_jsonl(tmp_path / "first.jsonl", data.pairs(3)))
    path = data.write_jsonl(tmp_path / "more.jsonl", data.pairs(5000) + data.both_orders(5000))
    dying = (
        "import os, pathlib; from calibrate.files import importer, outcome, sources;"
        f"records = sources.read(sources.from_paths([pathlib.Path({str(path)!r})]));"
        "die = lambda step, os=os: step.startswith('Stored') and os.kill(os.getpid(), 9);"
        "importer.import_into('p', records, outcome.Options(), die)"
    )
    assert install.attempt("shell", "-c", dying).returncode == -9
    lapse = "Intake.objects.update(lease_until='2000-01-01T00:00Z')"
    assert shell(f"print(Item.objects.count(), Item.stored.count()); {lapse}") == ["3", "5000"]
    assert "4,997 items, 10,000 verdicts" in install.run("import", "p", path)
