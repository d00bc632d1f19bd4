import csv
import io
import json

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from calibrate.files import exports
from calibrate.gold import Gold
from tests import data

WORLD = "Привет 你好 مرحبا 🧑‍🔬"


def written(project, format):
    project.refresh_from_db()
    return b"".join(exports.find(format).write(Gold(project)))


def jsonl(body):
    return [json.loads(line) for line in body.splitlines()]


def table(body):
    return list(csv.DictReader(io.StringIO(body.decode("utf-8-sig"), newline="")))


@pytest.fixture
def project(db):
    labels = [data.label(0, "a"), data.label(0, "a", "panel-2"), data.label(0, "b", "panel-3"), data.label(1, "tie")]
    split = [data.label(2, "a"), data.label(2, "b", "panel-2")]
    return data.load([*data.pairs(4), *labels, *split, *(data.verdict(n, "b", rationale="Because") for n in range(4))])


def test_a_row_has_the_item_and_what_people_settled_on(project):
    first, second = jsonl(written(project, "jsonl"))
    assert first.items() >= data.pairs(1)[0].items()
    assert (first["criterion"], first["label"], first["annotators"], first["agreement"]) == ("overall", "a", 3, 0.6667)
    assert (second["id"], second["label"]) == ("item-1", "tie")


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_no_verdict_or_name_is_in_the_file(project, format):
    body = written(project, format)
    assert b"item-0" in body
    assert not any(word in body for word in (b"panel-1", b"judge", b"Because"))


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_page_api_and_command_give_the_same_bytes(project, signed_in, api, tmp_path, capsys, format):
    call_command("export", "p", "-o", tmp_path / f"gold.{format}")
    page = signed_in(project).get(f"/p/p/gold.{format}")
    call = api(project).get(f"/api/v1/projects/p/export?format={format}")
    assert page.getvalue() == call.getvalue() == (tmp_path / f"gold.{format}").read_bytes() == written(project, format)
    assert page["Content-Disposition"] == f'attachment; filename="p-gold.{format}"'
    assert "1 on which people are split" in capsys.readouterr().err


def test_only_leads_export(project, signed_in, api):
    other = data.load(data.pairs(1), slug="other")
    for url, client in (("/p/p/gold.jsonl", signed_in), ("/api/v1/projects/p/export", api)):
        assert client(project, "annotator-1", "annotator").get(url).status_code == 403
        assert client(other, "outsider").get(url).status_code == 404
        assert Client().get(url).status_code in (302, 401)


def test_a_changed_label_is_exported_as_changed(db):
    project = data.load(data.singles(1), scale="1-5")
    task = data.take(data.annotator(project))
    data.answer(task, "2")
    data.answer(task, "4")
    assert [row["label"] for row in jsonl(written(project, "jsonl"))] == [4]


def test_a_batch_is_exported_alone(project, api):
    data.load([*data.pairs(1), data.label(0, "b")], batch="week-2")
    rows = jsonl(api(project).get("/api/v1/projects/p/export?batch=week-2").getvalue())
    assert [(row["batch"], row["label"]) for row in rows] == [("week-2", "b")]
    assert api(project).get("/api/v1/projects/p/export?batch=week-3").status_code == 422


def test_texts_survive_as_typed(db):
    texts = [WORLD, "NA", "null", "None", 'a "b",\r\nc\u2028d', "007"]
    items = [{"id": f"00{n}", "prompt": WORLD, "response": text} for n, text in enumerate(texts)]
    project = data.load([*items, *({"item_id": item["id"], "annotator": "x", "label": "pass"} for item in items)])
    for rows in (jsonl(written(project, "jsonl")), table(written(project, "csv"))):
        assert [{key: row[key] for key in items[0]} for row in rows] == items


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "'=1"])
def test_a_formula_stays_text_in_csv(db, text):
    project = data.load([{"id": "item-0", "prompt": "?", "response": text, "=x": "y"}, data.label(0, "pass")])
    (row,) = table(written(project, "csv"))
    assert (row["response"], row["'=x"]) == (f"'{text}", "y")
    assert jsonl(written(project, "jsonl"))[0]["response"] == text


def test_an_extra_field_never_hides_a_column(db):
    project = data.load([data.singles(1)[0] | {"agreement": "signed"}, data.label(0, "fail")])
    (row,) = jsonl(written(project, "jsonl"))
    assert (row["agreement"], row["item_agreement"]) == (1, "signed")


def test_bad_arguments_say_what_to_do(project, tmp_path):
    with pytest.raises(CommandError, match="not an export format"):
        call_command("export", "p", "--format", "pdf")
    with pytest.raises(CommandError, match="cannot be written"):
        call_command("export", "p", "-o", tmp_path / "missing" / "gold.csv")


def test_every_row_has_every_column(db):
    first, second = data.singles(2)
    project = data.load([first, second | {"ticket": "T-1"}, data.label(0, "pass"), data.label(1, "pass")])
    rows = jsonl(written(project, "jsonl"))
    assert list(rows[0]) == list(rows[1]) == Gold(project).columns


def test_a_command_prints_any_name_on_a_terminal_that_has_only_ascii(install):
    install.environment["PYTHONIOENCODING"] = "ascii"
    rows = data.write_jsonl(install.folder / "rows.jsonl", data.singles(1))
    assert "caf\\xe9" in install.run("import", "p", rows, "--batch", "café")
