"""Importing through the upload page and the API, and surviving a killed process."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotations import projects
from calibrate import jobs, purge
from calibrate.files import uploads
from calibrate.models.jobs import Job
from calibrate.models.uploads import UploadPart
from tests import data
from tests.files import samples
from tests.files.helpers import items, labels, scales, verdicts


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


def test_the_preview_says_where_a_mapping_goes(project, signed_in):
    file = SimpleUploadedFile("a.csv", b"question,answer,ground_truth\nq,a,pass")
    assert "choose that in the menus" in signed_in(project).post("/p/p/import", {"files": [file]}, follow=True).text


def test_the_page_asks_once_before_a_remembered_name_replaces_labels(project, signed_in):
    def previewed(file, value):
        content = f"question,answer,human_label\nq,a,{value}".encode()
        return client.post("/p/p/import", {"files": [SimpleUploadedFile(file, content)]}).url

    def start(url, name):
        key = client.get(url).context["cards"][0].preview.signature
        chosen = {"signature": key, f"{key}-more": f"label:{name}=human_label", "start": ""}
        return finish(client, client.post(url, chosen))

    client = signed_in(project)
    start(previewed("ada.csv", "pass"), "ada")
    url = previewed("bob.csv", "fail")
    assert "not given for this file" in start(url, "ada")
    start(url, "bob")
    url = previewed("bob-2.csv", "pass")
    assert "not given for this file" in start(url, "bob")
    start(url, "bob")
    assert labels("annotator__name", "value") == [("ada", "pass"), ("bob", "pass")]


def test_the_preview_offers_the_other_way_to_read_two_values(project, signed_in):
    client, file = signed_in(project), SimpleUploadedFile("a.csv", b"question,answer,judge_score\nq,a,1\nr,a,0")
    url = client.post("/p/p/import", {"files": [file]}).url
    page = client.get(url)
    assert "judge: pass" in page.text
    assert '<option value="" selected>1 is a pass, 0 a fail' in page.text
    key = page.context["cards"][0].preview.signature
    posted = {"signature": key, f"{key}-reading": "pass=0 fail=1"}
    assert '<option value="pass=0 fail=1" selected>' in client.post(url, posted).text
    finish(client, client.post(url, posted | {"start": ""}))
    assert verdicts("value") == ["fail", "pass"]


def test_once_labelling_has_begun_the_page_asks_which_batch(signed_in):
    project = data.load(data.pairs(2))
    client = signed_in(project)
    assert not client.get("/p/p/import").context["form"].fields["batch"].required
    data.work(data.annotator(project), 1)
    assert "Name the batch" in client.post("/p/p/import", {"files": [upload("i.jsonl", data.pairs(1, 2))]}).text
    sent = client.post("/p/p/import", {"files": [upload("i.jsonl", data.pairs(1, 2))], "batch": "week-2"})
    assert "Run a judge" in finish(client, sent)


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
    misspelt = {"bacth": "tuesday", "items": data.pairs(1, 9)}
    assert client.post("/api/v1/projects/p/records", misspelt, content_type="application/json").status_code == 422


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


def sheet(name="sheet.csv", encoding="utf-8"):
    return SimpleUploadedFile(name, "Frage;Links;Rechts;KI\nCafé?;x;y;1\nTee?;x;y;2\n".encode(encoding))


def test_the_api_previews_maps_and_imports_in_the_background(project, api):
    client, url = api(project), "/api/v1/projects/p/import"
    (found,) = client.post(f"{url}/preview", {"files": [sheet()]}).json()
    assert [column["title"] for column in found["columns"]] == ["Frage", "Links", "Rechts", "KI"]
    assert "--map prompt=COLUMN" in found["problem"]
    entries = ["prompt=Frage", "response_a=Links", "response_b=Rechts", "verdict=KI", "a=1", "b=2"]
    job = client.post(f"{url}/jobs", {"files": [sheet(encoding="cp1252")], "map": entries, "encoding": "cp1252"}).json()
    jobs.perform.call(job["id"])
    assert client.get(f"{url}/jobs/{job['id']}").json()["result"]["verdicts"] == 2
    assert client.post(url, {"files": [sheet()]}).json()["known_verdicts"] == 2


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.csv.gz", "inspect.eval"])
def test_an_upload_is_read_across_its_parts(project, api, tmp_path, monkeypatch, name):
    monkeypatch.setattr(uploads, "_PART", 100)
    write, make = samples.FORMATS[name]
    file = SimpleUploadedFile(name, write(tmp_path / name, map(make, range(9))).read_bytes())
    jobs.perform.call(api(project).post("/api/v1/projects/p/import/jobs", {"files": [file]}).json()["id"])
    assert len(items()) == 9


def test_a_purge_leaves_no_text_in_uploads_or_their_errors(project, signed_in):
    client = signed_in(project)
    response = client.post("/p/p/import", {"files": [upload("a.jsonl", [data.verdict("secret", "a")])]})
    assert "secret" in finish(client, response)
    data.load(data.pairs(1))
    purge.purge(project, purge.Choice(ids=["item-0"]), None)
    assert "secret" not in str(list(Job.objects.values()))
    assert not UploadPart.objects.exists()
    assert "no longer here" in client.get(f"/p/p/import/{Job.objects.first().key}", follow=True).text


def test_another_projects_upload_is_out_of_reach(project, signed_in):
    url = signed_in(project).post("/p/p/import", {"files": [sheet()]}).url
    page = signed_in(projects.create("q"), "stranger").get(url.replace("/p/p/", "/p/q/"), follow=True).text
    assert "Café" not in page
    assert "no longer here" in page


def test_a_lead_maps_a_sheet_in_the_browser_and_undoes_it(install, browser, tmp_path):
    from playwright.sync_api import expect

    (tmp_path / "week.csv").write_bytes(sheet(encoding="cp1252").read())
    install.run("import", "p", data.write_jsonl(tmp_path / "first.jsonl", data.pairs(1)))
    with install.serving() as url, browser.new_context(base_url=url) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(install.first_account_link)
        page.fill("[name=email]", "lead@example.com")
        for field in page.locator("[type=password]").all():
            field.fill("correct horse 9")
        with page.expect_navigation():
            page.keyboard.press("Enter")

        def send():
            page.goto("/p/p/import")
            page.set_input_files("#files", tmp_path / "week.csv")
            page.get_by_role("button", name="Import files").click()
            expect(page.get_by_text("is not UTF-8 text")).to_be_visible(timeout=60_000)
            page.select_option("[name=encoding]", "cp1252")

        send()
        for column, field in {
            "Frage": "prompt",
            "Links": "response_a",
            "Rechts": "response_b",
            "KI": "verdict",
        }.items():
            page.get_by_label(column, exact=True).select_option(field)
        page.get_by_label("Whose KI is").fill("owl")
        page.get_by_role("button", name="Import", exact=True).click()
        page.get_by_label("Meaning of 1").wait_for()
        page.wait_for_load_state("networkidle")
        for value, meaning in (("1", "a"), ("2", "b")):
            page.get_by_label(f"Meaning of {value}").select_option(meaning)
            expect(page.get_by_text(f"owl: {meaning}")).to_be_visible(timeout=60_000)
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_text("2 items, 2 verdicts")).to_be_visible(timeout=90_000)
        page.get_by_role("link", name="Undo this import").click()
        page.get_by_role("button", name="Undo this import").click()
        expect(page.get_by_text("Undid the import")).to_be_visible(timeout=60_000)
        send()
        expect(page.get_by_text("owl: b")).to_be_visible(timeout=60_000)
        # htmx logs a request that a newer one, or leaving the page, cuts short.
        assert [line for line in complaints if not line.startswith(("htmx:afterRequest", "htmx:sendAbort"))] == []
