import io
import json

import fastexcel
import openpyxl
import polars as pl
import pytest
from django.core.management import call_command
from django.db import transaction
from hypothesis import example, given
from hypothesis import strategies as st

from annotations.errors import InputError
from annotations.models import Item
from calibrate import configuration, purge
from calibrate.files import exports
from tests import data
from tests.gold.helpers import CALL, CHAT, exported, rows, team_project, votes
from tests.routing import made


def said(role, text):
    return [{"role": role, "content": text}]


def test_preferences_name_the_response_and_leave_out_ties(db, capsys, tmp_path):
    project = team_project()
    prompt, chosen, rejected = said("user", "Question 1?"), said("assistant", "Banana 1"), said("assistant", "Apple 1")
    assert rows(project, "dpo")[1] == {"prompt": prompt, "chosen": chosen, "rejected": rejected}
    assert rows(project, "openai")[1] == {
        "input": {"messages": prompt},
        "preferred_output": chosen,
        "non_preferred_output": rejected,
    }
    assert rows(project, "kto")[2:4] == [
        {"prompt": prompt, "completion": chosen, "label": True},
        {"prompt": prompt, "completion": rejected, "label": False},
    ]
    assert [sample["target"] for sample in rows(project, "inspect")] == ["Apple 0", "Banana 1", "", "Apple 3"]
    call_command("export", "p", "-o", tmp_path / "train.dpo.jsonl")
    assert data.read_jsonl(tmp_path / "train.dpo.jsonl") == rows(project, "dpo")
    assert "Exported 3 gold labels. Left out: 1 on which people are split, 1 tied" in capsys.readouterr().err


def test_a_training_file_holds_one_criterion_that_suits_it(db):
    labels = [
        *votes(0, "fail", criterion="safe"),
        *votes(0, "pass", criterion="true"),
        *votes(0, 4, 4, 1, criterion="tone"),
    ]
    project = data.load([*data.singles(1), *labels, *votes(0, 2, 4, 4, criterion="style")])
    with pytest.raises(InputError, match="Choose the criterion: safe or true"):
        exported(project, "kto")
    with pytest.raises(InputError, match="needs labels on pairs"):
        exported(project, "dpo", criteria=["safe"])
    assert [rows(project, "kto", criteria=[name])[0]["label"] for name in ("safe", "true")] == [False, True]
    assert len({sample["id"] for sample in rows(project, "inspect")}) == 4


def test_chats_keep_their_tool_calls_and_context_leads_the_prompt(db):
    first, second = data.pairs(2)
    items = [first | {"prompt": CHAT, "context": ["Rain", "Leeds is wet"]}, second | {"response_b": CHAT[1:]}]
    project = data.load([*items, *votes(0, "a"), *votes(1, "a")])
    assert rows(project, "dpo")[0]["prompt"] == [
        {"role": "system", "content": "Context:\n\nLeeds is wet"},
        {"role": "user", "content": "Is it raining?"},
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "content": "Rain", "tool_call_id": "call-1"},
        {"role": "user", "content": "Well?"},
    ]
    assert (len(rows(project, "dpo")), len(rows(project, "openai"))) == (2, 1)


def test_a_workbook_holds_text_as_text(db):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "007", "http://example.com", "<r><t>x</t></r>", "<r>&</r>", "你好 🧑‍🔬"]
    items = [{"id": f"item-{n}", "prompt": "?", "response": text} for n, text in enumerate(texts)]
    project = data.load([*items, *(data.label(n, n % 3 - 1) for n in range(len(texts)))])
    header, *cells = openpyxl.load_workbook(io.BytesIO(exported(project, "xlsx"))).active.rows
    column = {cell.value: position for position, cell in enumerate(header)}
    assert [(row[column["response"]].value, row[column["response"]].data_type) for row in cells] == [
        (text, "s") for text in texts
    ]
    assert [row[column["label"]].value for row in cells] == [-1, 0, 1] * 3


@given(st.text(st.characters(codec="utf-8")))
@example("[1, 2]")
@example("a\r\nb\0_x000D_ ")
@example("<r>\r_x0041_</r>")
def test_any_text_survives_a_workbook_and_parquet(db, text):
    with transaction.atomic():
        project = data.load([{"id": "item-0", "prompt": f"<{text}>", "response": text}, data.label(0, "pass")])
        book = fastexcel.read_excel(exported(project, "xlsx")).load_sheet(0, dtypes="string").to_polars()
        assert (book["prompt"][0], book["response"][0] or "") == (f"<{text}>", text)
        assert pl.read_parquet(exported(project, "parquet"))["response"][0] == text
        transaction.set_rollback(True)


def test_a_text_too_long_for_excel_is_refused_not_cut(db, signed_in):
    project = data.load([{"id": "item-0", "prompt": "?", "response": "🧑" * 20_000}, data.label(0, "pass")])
    assert "an Excel cell holds. Use JSONL" in signed_in(project).get("/p/p/gold.xlsx", follow=True).text


def test_parquet_columns_have_one_type(db):
    extras = [{"count": 1, "share": 1, "odd": 1, "big": 2**60}, {"count": None, "share": 0.5, "odd": True, "big": 1}]
    items = [item | extra for item, extra in zip(data.singles(2), extras, strict=True)]
    project = data.load([items[0] | {"prompt": CHAT}, items[1], data.label(0, 1), data.label(1, 5)])
    table = pl.read_parquet(exported(project, "parquet"))
    assert json.loads(table["prompt"][0]) == CHAT
    assert table.select("count", "share", "odd", "big", "label", "ruled").rows() == [
        (1, 1.0, "1", str(2**60), 1, False),
        (None, 0.5, "true", "1", 5, False),
    ]


def test_many_rows_give_the_same_parquet_each_time(db, monkeypatch):
    monkeypatch.setattr(exports, "_ROW_GROUP", 20_000)
    project = data.load([*data.pairs(1500), *(data.label(n, "ab"[n % 2]) for n in range(1500))])
    (file,) = {exported(project, "parquet") for _ in range(4)}
    assert pl.read_parquet(file)["id"].to_list() == [f"item-{n}" for n in range(1500)]


@pytest.mark.parametrize("format", exports.FORMATS)
def test_nothing_labelled_gives_an_empty_file(db, format):
    file = exported(data.load(data.pairs(1)), format)
    readers = {"csv": pl.read_csv, "xlsx": lambda f: pl.read_excel(f, raise_if_empty=False), "parquet": pl.read_parquet}
    assert len(readers.get(format, bytes)(file)) == 0


def test_every_item_has_a_final_verdict_and_its_source(db, api, signed_in):
    verdicts = [*(data.verdict(n, "pass") for n in range(4)), data.verdict(4, None)]
    project = data.load([*data.singles(6), *verdicts, *votes(0, "fail"), *votes(1, "fail", "pass")])
    purge.purge(project, purge.Choice(["item-3"]))
    found = rows(project, final=True)
    assert [(r["final_verdict"], r["source"], r["judge_verdict"], r["disputed"], r["purged"]) for r in found] == [
        ("fail", "people", "pass", False, False),
        ("pass", "judge", "pass", True, False),
        ("pass", "judge", "pass", False, False),
        ("pass", "judge", "pass", False, True),
        (None, "none", None, False, False),
        (None, "none", None, False, False),
    ]
    assert len(found) == Item.objects.count() and "Answer 3" not in json.dumps(found)
    by_page = signed_in(project).get("/p/p/gold/download?final=1&format=csv&batch=").getvalue()
    assert by_page == api(project).get("/api/v1/projects/p/export?final=true&format=csv").getvalue()
    with pytest.raises(InputError, match="other formats are for gold"):
        exported(project, "kto", final=True)


def test_a_prediction_is_a_final_verdict_and_never_gold(db):
    records, truth = made.rows(600)
    project = data.load(records)
    configuration.configure(project, {"strategy": "learned"})
    labelled = set(made.work(project, 120, truth, every=20))
    final = rows(project, final=True)
    predicted = [row for row in final if row["source"] == "prediction"]
    assert predicted and all(row["final_verdict"] != row["judge_verdict"] for row in predicted)
    assert {row["id"] for row in final if row["source"] == "people"} == labelled == {row["id"] for row in rows(project)}
