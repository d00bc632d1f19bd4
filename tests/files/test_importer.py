"""Our own schema, through the command."""

import json

import pytest

from annotations.errors import InputError
from annotations.models import Batch, Label, Project
from calibrate.files import first_pass
from judges import roster
from tests import data
from tests.data import label, pairs, singles, verdict, write_jsonl
from tests.files.helpers import items, labels, refusal, row_counts, run, scales, texts, verdicts
from tests.files.samples import write_csv

pytestmark = pytest.mark.django_db
both_formats = pytest.mark.parametrize(("write", "ending"), [(write_jsonl, "jsonl"), (write_csv, "csv")])

CHAT = [
    {"role": "user", "content": "Weather in Oslo?"},
    {"role": "assistant", "tool_calls": [{"function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}]},
    {"role": "tool", "content": "-3 °C"},
]


@both_formats
def test_files_import_in_any_order_and_twice_changes_nothing(tmp_path, write, ending):
    files = [
        write(tmp_path / f"labels.{ending}", [label(0, "A"), label(1, "Tie")]),
        write(tmp_path / f"verdicts.{ending}", data.both_orders(3, conflicted={1})),
        write(tmp_path / f"items.{ending}", pairs(3)),
    ]
    assert "3 items, 6 verdicts, 2 labels" in run(*files)
    assert labels("value") == ["a", "tie"]
    assert verdicts("order", "value")[2:4] == [("ab", "a"), ("ba", "b")]
    before, revision = row_counts(), Project.objects.get().revision
    assert "nothing new" in run(tmp_path)
    assert (row_counts(), Project.objects.get().revision) == (before, revision)


@both_formats
def test_ids_and_texts_arrive_as_typed(tmp_path, write, ending):
    typed = ["NA", "null", "None", "", " 1.50 ", "Привет 你好 مرحبا 🙂", "=1+1", "'=1", 'a,"b"\r\nc', "[1, 2]", "\0"]
    rows = [{"id": f"00{n}", "prompt": "Say it.", "response": text} for n, text in enumerate(typed)]
    path = write(tmp_path / f"items.{ending}", rows)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    run(path)
    assert {key: found.responses for key, found in texts().items()} == {row["id"]: [row["response"]] for row in rows}


@both_formats
def test_one_bad_row_in_ten_thousand_is_named_and_nothing_is_imported(tmp_path, write, ending):
    rows = [verdict(n, "a", order="ab") for n in range(10_000)]
    rows[9_000]["order"] = "first"
    message = refusal(write(tmp_path / f"i.{ending}", pairs(2500)), write(tmp_path / f"v.{ending}", rows))
    assert f"v.{ending}, line {9_001 + (ending == 'csv')}, column order: 'first' is not an order" in message
    assert not Project.objects.exists()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (verdict(9, "a"), "column item_id: batch 'default' has no item 'item-9'"),
        (verdict(1, "maybe"), "column verdict: 'maybe' is not a, b or tie"),
        (verdict(0, "b"), "column verdict: 'judge' already has a different verdict"),
        (verdict(1, "a", cost_usd="free"), "column cost_usd: 'free' is not a number"),
        (verdict(1, "a", probabilities={"a": -0.3}), "column probabilities: -0.3 is not a probability"),
        (verdict(1, "a", sample=0.5), "column sample: '0.5' is not a whole number"),
        (label(1, "first"), "column label: 'first' is not a, b or tie"),
        (singles(1, 5)[0], "line 5: this item has one response"),
        (pairs(1)[0] | {"response_b": "Cherry"}, "already has an item 'item-0' with a different text"),
        (pairs(1, 5)[0] | {"id": "x" * 300}, "column id: 'xxx"),
    ],
)
def test_a_bad_row_says_where_and_why(tmp_path, bad, message):
    found = refusal(write_jsonl(tmp_path / "rows.jsonl", [*pairs(2), verdict(0, "a"), label(0, "a"), bad]))
    assert "rows.jsonl, line 5" in found
    assert message in found


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"id": 1, "prompt": "p", "response": "r"}\n{"id": ', "line 2: this is not valid JSON"),
        ("a.jsonl", b"[1]\n", "one JSON object"),
        ("a.jsonl", b"", "no rows"),
        ("a.csv", b"id,prompt,response\n", "no rows"),
        ("a.csv", b'id,prompt,response\n1,"two\nlines",r\n2,p,r,more\n', "line 4: this row has 4 cells"),
        ("a.csv", b'id,prompt,response\n1,"open,r\n2,p,r\n', "line 2: the quoting is broken"),
        ("a.csv", b"id,prompt,response,Prompt\n1,p,r,q\n", "two columns"),
        ("a.csv", b"id,prompt,response\n1,caf\xe9,r\n", "not UTF-8"),
        ("a.pdf", b"%PDF", "not in a format"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in refusal(tmp_path / name)


def test_a_changed_text_is_refused_under_a_known_id_but_welcome_in_a_new_batch(tmp_path):
    run(write_jsonl(tmp_path / "old.jsonl", [*singles(2), label(0, "pass")]))
    changed = write_jsonl(tmp_path / "new.jsonl", [*singles(1, 2), singles(1)[0] | {"response": "Another"}])
    assert "different text" in refusal(changed)
    run(changed, "--batch", "week 2")
    assert list(Batch.objects.values_list("name", "size")) == [("week 2", 2), ("default", 2)]
    assert labels("item__batch__name") == ["default"]
    assert data.take(data.annotator(Project.objects.get())).item.batch.name == "week 2"


def test_verdicts_for_another_batch_say_which(tmp_path):
    data.load(singles(1), batch="week 1")
    assert "Batch 'week 1' has" in refusal(write_jsonl(tmp_path / "v.jsonl", [verdict(0, "pass")]))


def test_each_criterion_gets_the_scale_of_its_values():
    given = {"safe": [True, "FAIL"], "depth": ["2", 4.0], "tone": ["Warm", "cold"]}
    data.load(singles(2) + [verdict(n, v, criterion=name) for name in given for n, v in enumerate(given[name])])
    assert scales() == {"safe": "pass, fail", "depth": "2 to 4", "tone": "cold, Warm"}
    data.load([label(0, 5, criterion="Depth"), label(0, "warm", criterion="tone")])
    assert scales()["depth"] == "2 to 5"
    assert labels("value") == ["5", "Warm"]


def test_a_declared_scale_is_kept_and_settles_minus_one():
    rows = [*singles(2), verdict(0, 7), verdict(1, -1)]
    with pytest.raises(InputError, match="could be a score or mean unparsed"):
        data.load(rows)
    assert data.load(rows, scale="1-10").imported.unparsed == 1
    assert (scales(), verdicts("value")) == ({"overall": "1 to 10"}, ["7", None])
    with pytest.raises(InputError, match="'11' is not on the scale"):
        data.load([label(0, 11)])


def test_a_repeated_row_counts_once_and_a_changed_label_keeps_its_history():
    data.load([*singles(2), *[verdict(0, 2), label(0, 2), verdict(1, 5)] * 2])
    assert (verdicts("value"), labels("value")) == (["2", "5"], ["2"])
    assert data.load([label(0, 4)]).imported.changed_labels == 1
    assert list(Label.objects.order_by("pk").values_list("value", "current")) == [("2", False), ("4", True)]


def test_labels_too_many_to_hold_at_once_are_still_counted_once(monkeypatch):
    monkeypatch.setattr(first_pass, "_LABELS_A_SHARE", 7)
    data.load(singles(20) + [label(n, value) for value in ("pass", "fail", "fail") for n in range(20)])
    assert (labels("value"), Label.objects.count()) == (["fail"] * 20, 40)


def test_a_judge_that_calibrate_pools_takes_no_verdicts():
    project = data.load([*singles(1), verdict(0, "pass", "x"), verdict(0, "pass", "y")])
    with pytest.raises(InputError, match="names a panel"):
        data.load([verdict(0, "pass", roster.seat(project, ["x", "y"]).name)])


def test_chats_passages_and_other_fields_are_kept_from_jsonl_and_csv(tmp_path):
    row = {"id": "1", "prompt": CHAT, "response": "Cold.", "context": ["One", "Two"], "reference": "-3", "run": "x"}
    run(write_jsonl(tmp_path / "a.jsonl", [row]))
    spelled = row | {"prompt": json.dumps(CHAT), "context": json.dumps(row["context"])}
    run(write_csv(tmp_path / "a.csv", [spelled]), project="q")
    found = texts()["1"]
    assert found == texts("q")["1"]
    assert (found.prompt, found.passages, found.reference, found.extra) == (CHAT, ["One", "Two"], "-3", {"run": "x"})


def test_every_imported_item_enters_the_queue_with_the_most_uncertain_first():
    project = data.load(pairs(5) + data.both_orders(5, conflicted={3}))
    assert all(item.priority is not None for item in items().values())
    assert data.take(data.annotator(project)).item.key == "item-3"
