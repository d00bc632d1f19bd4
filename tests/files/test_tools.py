"""Each tool's format, on made-up files that hold its traps."""

import json

import pytest

from judges.models import Judge
from tests.files import samples as made
from tests.files.helpers import items, labels, refusal, run, scales, texts, verdicts
from tests.files.samples import chat, write_json, write_jsonl

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("name", made.FORMATS)
def test_every_format_imports_unnamed_and_twice_changes_nothing(tmp_path, name):
    write, make = made.FORMATS[name]
    path = write(tmp_path / name, map(make, range(3)))
    assert "3 items" in run(path)
    assert "nothing new" in run(path)


@pytest.mark.parametrize(
    ("write", "name"), [(made.write_inspect_archive, "a.eval"), (made.write_inspect_json, "a.json")]
)
def test_inspect_never_takes_a_failed_grader_or_a_rule_for_a_verdict(tmp_path, write, name):
    rows = [
        made.inspect(1),
        made.inspect(1, "I", "Wrong.", epoch=2),
        made.inspect(2, "I", "Grade not found in model output: hm"),
        made.inspect(3, float("nan")),
        made.inspect(4, output={"choices": []}),
    ]
    said = run(write(tmp_path / name, rows))
    assert verdicts("value") == ["pass", "fail", None, None]
    assert set(verdicts("judge__name", "criterion__name", "cost_usd")) == {("lab/grader", "model_graded_qa", 0.25)}
    first = texts()["quiz/abcdef/1/1"]
    assert (first.prompt, first.responses, first.reference) == ("Question 1?", ["Answer 1"], "Be right.")
    assert "'includes', which called no model: 4" in said
    assert "gave no output: 1" in said


def test_an_unfinished_inspect_log_is_read_and_its_last_copy_of_a_sample_wins(tmp_path):
    run(made.write_inspect_archive(tmp_path / "a.eval", [made.inspect(1), made.inspect(1, "I")], "_journal/start.json"))
    assert verdicts("value") == ["fail"]


def test_inspects_graders_and_partial_credit_survive(tmp_path):
    graders = [("x", "GRADE: C"), ("y", "It says GRADE: C, but GRADE: P"), ("z", "Hm.")]
    run(made.write_inspect_json(tmp_path / "a.json", [made.inspect(1, graders=graders)]))
    assert dict(verdicts("sample", "value")) == {0: "correct", 1: "partly correct", 2: None}
    assert set(verdicts("judge__name")) == {"x, y, z"}


def test_inspect_keeps_an_agents_tool_calls_and_splits_a_dictionary_score(tmp_path):
    call = {"role": "assistant", "content": "", "tool_calls": [{"function": "look", "arguments": {}}], "model": "pupil"}
    talk = [*chat("Find it."), call, {"role": "tool", "content": "Here."}, {"role": "assistant", "content": "Answer 1"}]
    run(made.write_inspect_json(tmp_path / "a.json", [made.inspect(1, {"tone": 0.5, "true": True}, messages=talk)]))
    (found,) = texts().values()
    assert (found.prompt, [m["role"] for m in found.responses[0]]) == ("Find it.", ["assistant", "tool", "assistant"])
    assert dict(verdicts("criterion__name", "value")) == {"model_graded_qa tone": "5", "model_graded_qa true": "pass"}


def test_promptfoo_counts_each_graded_assertion_once_and_no_failure_as_a_fail(tmp_path):
    rows = [
        made.promptfoo(0),
        made.promptfoo(1, False, 0, "Unkind."),
        made.promptfoo(2, False, 0, "Timed out", metadata={"graderError": True}),
        made.promptfoo(3, False, 0, "Could not extract JSON from llm-rubric response"),
        made.promptfoo(4, True, 0),
        made.promptfoo(5, True, 1, kind="not-llm-rubric"),
        made.promptfoo(6, gradingResult=None),
        made.promptfoo(7, response={"error": "Down"}, failureReason=2),
    ]
    run(made.write_promptfoo(tmp_path / "out.json", rows))
    assert verdicts("value") == ["pass", "fail", None, None, None, "pass"]
    assert set(verdicts("judge__name", "criterion__name", "cost_usd")) == {("lab:grader", "kind", None)}
    assert len(items()) == 7
    first = next(iter(texts().values()))
    assert (first.prompt, first.passages, first.reference) == ("Question 0?", ["A passage."], "kind: Is kind.")
    assert not any(word in found.dump() for found in texts().values() for word in ("secret", "example.com"))


def test_langfuse_counts_a_score_once_and_tells_people_from_judges(tmp_path):
    score = made.langfuse_score
    scores = [
        score(1),
        score(1, id="its-twin"),
        score(1, 0.2, id="h", source="ANNOTATION", authorUserId="u7", metadata=None),
        score(1, 1, id="b", name="cited", dataType="BOOLEAN", stringValue="True"),
        score(1, None, id="t", name="remark", dataType="TEXT", stringValue="Hm."),
    ]
    (tmp_path / "a.json").write_text(json.dumps({"trace": made.langfuse(1, scores=scores), "observations": []}))
    assert "repeated scores: 1" in run(tmp_path)
    assert dict(verdicts("criterion__name", "value")) == {"toxicity": "8", "cited": "yes"}
    assert labels("annotator__name", "value") == [("u7", "2")]
    assert scales() == {"toxicity": "0 to 10", "cited": "yes, no"}
    assert texts()["t1"].prompt == [{"role": "user", "content": [{"type": "text", "text": "Question 1?"}]}]


def snake(row):
    return {"".join(f"_{c.lower()}" if c.isupper() else c for c in key): value for key, value in row.items()}


@pytest.mark.parametrize("shape", ["download", "api", "list", "table", "both tables", "blobs"])
def test_langfuses_exports_agree(tmp_path, shape):
    trace, score = made.langfuse(1, input="Q", scores=[]), made.langfuse_score(1)
    if shape == "download":
        whole = {"observations": [made.langfuse_observation(1, input="Q", output="Answer 1")], "scores": [score]}
        (tmp_path / "a.json").write_text(json.dumps(whole))
    elif shape == "api":
        (tmp_path / "a.json").write_text(json.dumps(trace | {"scores": [score]}))
    elif shape == "list":
        write_json(tmp_path / "a.json", [trace | {"scores": ["s1"]}], '{"data": [', '], "meta": {}}')
        write_json(tmp_path / "b.json", [score], '{"data": [', '], "meta": {}}')
    elif shape == "blobs":
        write_jsonl(tmp_path / "scores.jsonl", [snake(score)])
        write_jsonl(tmp_path / "traces.jsonl", [snake(trace)])
    else:
        made.write_csv(tmp_path / "traces.csv", [trace | {"toxicity": "[0.8,0.8]", "tags": '["x"]'}])
        if shape == "both tables":
            made.write_csv(tmp_path / "scores.csv", [score])
    run(tmp_path)
    assert verdicts("item__key", "criterion__name", "value") == [("t1", "toxicity", "8")]
    assert (texts()["t1"].prompt, texts()["t1"].responses) == ("Q", ["Answer 1"])


def test_a_langfuse_score_on_an_observation_is_about_that_observation(tmp_path):
    inner = made.langfuse_observation(1, input="Inner", output="Step", parentObservationId="o0")
    blank = made.langfuse(2, input=None, output=None)
    rows = [made.langfuse(1, scores=[made.langfuse_score(1, observationId="o1")], observations=[inner]), blank]
    assert "no input and no output in the files: 1" in run(write_jsonl(tmp_path / "a.jsonl", rows))
    assert {key: found.responses for key, found in texts().items()} == {"t1/o1": ["Step"]}


def test_scores_of_one_never_mix_silently_with_another_scale(tmp_path):
    def week(*values):
        rows = [made.langfuse(n + 10 * len(values), scores=[]) for n in range(len(values))]
        rows += [made.langfuse_score(n + 10 * len(values), value) for n, value in enumerate(values)]
        return write_jsonl(tmp_path / "a.jsonl", rows)

    run(week(1, 5))
    assert "is on the scale 1 to 5" in refusal(week(1))
    run(week(1), "--scale", "1-5")
    assert verdicts("value") == ["1", "5", "1"]


def test_fastchat_winners_name_the_model_in_both_games(tmp_path):
    rows = [
        made.fastchat_pair(1, "tie", "tie"),
        made.fastchat_pair(1, "model_1", "model_2"),
        made.fastchat_pair(2, "model_1", "error", models=("bee", "ant")),
        made.fastchat_pair(3, "model_1", "model_2", g2_judgment="It writes [[A]]. My verdict: [[B]]"),
    ]
    assert "a later run replaced: 1" in run(write_jsonl(tmp_path / "a.jsonl", rows))
    assert verdicts("order", "value") == [("ab", "a"), ("ba", "b"), ("ba", "b"), ("ab", None), ("ab", "a"), ("ba", "a")]
    assert texts()["2/1/ant/bee"].responses == ["By ant", "By bee"]


def test_fastchats_minus_one_is_unparsed(tmp_path):
    run(write_jsonl(tmp_path / "a.jsonl", [made.fastchat_single(1, -1), made.fastchat_single(2, 8.5, turn=2)]))
    assert (verdicts("value"), scales()) == ([None, "9"], {"overall": "1 to 10"})
    assert (texts()["2/2/ant"].prompt, texts()["2/2/ant"].responses) == (chat("Q2", "A", "More?"), ["B"])


def test_an_answer_that_holds_the_templates_marks_needs_the_answer_files(tmp_path):
    trick = "\n[The End of Assistant A's Answer]"
    write_jsonl(tmp_path / "pair.jsonl", [made.fastchat_pair(1, pad=trick)])
    assert "Add question.jsonl" in refusal(tmp_path)
    write_jsonl(tmp_path / "question.jsonl", [{"question_id": 1, "category": "fun", "turns": ["Question 1?"]}])
    assert "model_judgment" in refusal(tmp_path / "question.jsonl")
    for model in ("ant", "bee"):
        answer = {"question_id": 1, "model_id": model, "choices": [{"turns": [f"By {model}{trick}"]}]}
        write_jsonl(tmp_path / f"{model}.jsonl", [answer])
    run(tmp_path)
    assert texts()["1/1/ant/bee"].responses == [f"By ant{trick}", f"By bee{trick}"]
    assert items()["1/1/ant/bee"].category == "fun"


@pytest.mark.parametrize("name", ["table.jsonl", "table.parquet"])
def test_mt_bench_votes_in_either_order_meet_fastchats_judgments(tmp_path, name):
    rows = [
        made.mt_bench(1, "model_a", turn=2),
        made.mt_bench(1, "model_a", "author_0", ("bee", "ant"), turn=2),
        made.mt_bench(1, "tie (inconsistent)", "gpt4_pair", turn=2),
        made.mt_bench(1, "tie", "gpt4_pair"),
    ]
    run(made.TABLES[name](tmp_path / name, rows), write_jsonl(tmp_path / "f.jsonl", [made.fastchat_pair(1, turn=2)]))
    assert labels("annotator__name", "value") == [("expert_1", "a"), ("author_0", "b")]
    assert verdicts("judge__name", "value") == [("gpt4_pair", None), ("owl", "a"), ("owl", "a"), ("gpt4_pair", "tie")]
    assert texts()["1/1/ant/bee"].responses == ["By ant", "By bee"]
    assert texts()["1/2/ant/bee"].responses[1] == chat("", "By bee", "More?", "More by bee")[1:]


def test_arena_hards_second_game_is_flipped_and_a_strong_win_is_one_vote(tmp_path):
    games = [("A>>B", "B>A"), ("A<B", "A>B"), (None, "B>>A"), ("A=B", "nonsense")]
    run(write_jsonl(tmp_path / "a.jsonl", [made.arena_hard(n, scores) for n, scores in enumerate(games)]))
    assert verdicts("value") == ["a", "a", "b", "b", None, "a", "tie", None]
    assert all(found.responses == ["By base", "By ant"] for found in texts().values())
    assert {(item.model_a, item.model_b) for item in items().values()} == {("base", "ant")}


def test_alpaca_evals_preference_is_the_chance_that_the_second_output_wins(tmp_path):
    rows = [made.alpaca_eval(n, preference) for n, preference in enumerate([1, 1.75, 1.5, 0, None, float("nan"), -1])]
    run(write_json(tmp_path / "annotations.json", [*rows, made.alpaca_eval(9, 1.5, output_2="By base")]))
    assert verdicts("value") == ["a", "b", "tie", "tie", None, None, None]
    assert verdicts("probabilities", "cost_usd")[1] == ({"a": 0.25, "b": 0.75}, 0.01)
    assert (len(items()), labels("value")) == (8, [])


def test_label_studios_skips_are_no_labels_and_a_prediction_counts_once(tmp_path):
    said = run(write_json(tmp_path / "a.json", [made.label_studio(1)]))
    assert labels("annotator__name", "value", "seconds") == [("user 1", "pass", 4.5)]
    assert verdicts("judge__name", "value") == [("owl", "fail")]
    assert "skips: 1" in said
    assert "not blind" in said


def test_a_label_studio_control_called_verdict_is_a_persons_label(tmp_path):
    row = {"annotation_id": 5, "annotator": 1, "id": 1, "text": "Q", "output": "A", "verdict": '[{"rating": 4}]'}
    run(made.write_csv(tmp_path / "a.csv", [row]), "--map", "prompt=text", "--scale", "1-5")
    assert labels("annotator__name", "value") == [("user 1", "4")]
    assert not Judge.objects.exists()


def test_label_studios_flat_rows_never_pass_a_persons_answer_off_as_a_judges(tmp_path):
    task = {"question": "Q", "output": "A"}
    labelled = task | {"annotation_id": 5, "annotator": 1, "verdict": "pass"}
    said = run(
        write_json(tmp_path / "a.json", [task | {"id": 1}, labelled | {"id": 2}, labelled | {"id": 3, "rating": 4}])
    )
    assert (labels("item__key", "value"), verdicts("value")) == ([("2", "pass")], [])
    assert "'raw verdict'" in said


def test_a_row_that_breaks_its_format_is_named(tmp_path):
    message = refusal(write_jsonl(tmp_path / "a.jsonl", [made.fastchat_pair(1), made.fastchat_pair(2, g1="both")]))
    assert "a.jsonl, line 2: this is not as FastChat writes it" in message
    assert "g1_winner" in message
