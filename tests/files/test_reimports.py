"""Files that meet what a project already holds: its own exports, and what it remembers of earlier files."""

import pytest

from tests.files.helpers import advised, command, items, labels, refusal, run, verdicts
from tests.files.samples import write_xlsx

pytestmark = pytest.mark.django_db
RATED = ("id,question,answer,rater_1,rater_2,rater_3", "1,q,a,pass,pass,fail", "2,r,a,fail,,")


@pytest.fixture
def export(tmp_path):
    def write(*options):
        command("export", "p", "-o", tmp_path / "gold.csv", *options)
        return tmp_path / "gold.csv"

    return write


def test_an_export_adds_nothing_to_its_own_project(sheet, export):
    run(rated := sheet(*RATED))
    gold = export()
    assert "nothing new" in run(gold)
    run(gold, rated, project="both")
    assert len(labels("pk")) == len(labels("pk", project="both")) == 4
    run(gold, project="copy")
    gold.write_text(gold.read_text().replace("overall,fail", "overall,pass"))
    assert "a lead corrects the label on the item's page" in refusal(gold)
    run(gold, project="copy")
    assert labels("annotator__name", "value", project="copy") == [("gold", "pass")] * 2


def test_an_export_is_not_copied_into_another_batch_unasked(sheet, export):
    run(sheet(*RATED), "--batch=week-1")
    assert "--batch 'week-1'" in refusal(export())
    assert "nothing new" in run(export(), "--batch=week-1")
    run(sheet(RATED[0], "1,s,a,pass,,"), "--batch=week-2")
    assert "one at a time" in refusal(export(), "--batch=week-1")
    assert "nothing new" in run(export("--batch=week-2"), "--batch=week-2")


@pytest.mark.parametrize(("column", "options"), [("judge_verdict", []), ("mine", ["--map=verdict:judge=mine"])])
def test_a_judges_column_can_be_added_to_an_export(sheet, export, column, options):
    run(sheet(*RATED))
    header, *rows = export().read_text().splitlines()
    path = sheet(f"{header},{column}", *(f"{row},pass" for row in rows))
    assert "verdict:judge" in run(path, *options, "--preview")
    run(path, *options)
    assert (verdicts("judge__name", "value"), len(labels("pk")), len(items())) == ([("judge", "pass")] * 2, 4, 2)


def test_a_remembered_name_replaces_no_labels_from_another_file(sheet):
    header = "question,answer,Human label"
    run(sheet(header, "q,a,1", "r,a,1", name="ada.csv"), "--map=label:ada=human_label", "--map=fail=1", "--map=pass=0")
    run(sheet(header, "q,a,0", "r,a,1", name="ada.csv"))
    said = refusal(bob := sheet(header, "q,a,1", name="bob.csv"))
    run(bob, *advised(said.replace("NAME", "bob")))
    assert labels("annotator__name", "value") == [("ada", "pass"), ("bob", "fail"), ("ada", "fail")]


def test_two_unnamed_copies_of_a_sheet_are_not_one_person(sheet):
    header = "question,answer,Human label"
    for value in ("fail", "pass"):
        run(sheet(header, f"q,a,{value}", name="ada.csv"))
    said = refusal(bob := sheet(header, "q,a,fail", name="bob.csv"))
    run(bob, *advised(said.replace("NAME", "bob")))
    assert labels("annotator__name", "value") == [("human", "pass"), ("bob", "fail")]


def test_a_tab_for_each_rater_gets_advice_that_works(tmp_path):
    ada, bob = ([{"question": "q", "answer": "a", "Human label": value}] for value in ("pass", "fail"))
    said = refusal(path := write_xlsx(tmp_path / "a.xlsx", ada, Bob=bob))
    run(path, "--sheet=Results", *advised(said.replace("NAME", "ada")))
    assert "not given for this file" in refusal(path, "--sheet=Bob")
    run(path, "--sheet=Bob", *advised(said.replace("NAME", "bob")))
    assert labels("annotator__name", "value") == [("ada", "pass"), ("bob", "fail")]


@pytest.mark.parametrize(
    ("said", "cells", "stored"),
    [
        ("fail=1 pass=0", "1 0", ["fail", "pass"]),
        ("fail=yes pass=no", "Yes No", ["fail", "pass"]),
        ("unparsed=0", "0 1 5", [None, "1", "5"]),
        ("times:judge_score=2", "1 5", ["2", "10"]),
    ],
)
def test_a_meaning_does_not_change_with_one_more_column(sheet, said, cells, stored):
    options = [f"--map={entry}" for entry in said.split()]
    run(sheet("question,answer,judge_score", *(f"q{cell},a,{cell}" for cell in cells.split())), *options)
    path = sheet("question,answer,judge_score,notes", *(f"r{cell},a,{cell}," for cell in cells.split()))
    assert "this project has read" in run(path, "--preview")
    offered = advised(refusal(path))
    run(path, *offered[: len(options)])
    assert verdicts("value") == stored * 2
    run(path, *offered[len(options) :], "--batch=otherwise")
    assert verdicts("value")[-len(stored) :] != stored


@pytest.mark.parametrize("column", ["expected", "context"])
def test_an_added_column_does_not_add_every_item_again(sheet, column):
    run(sheet("question,answer", "q,a", "r,a"))
    path = sheet(f"question,answer,{column}", "s,a,z", "q,a,x", "r,a,y")
    assert "line 3: batch 'default' has this item already" in refusal(path)
    assert "1 item." in run(path, f"--map=ignore={column}")
