"""Files that the tools themselves wrote: published samples, and runs of Inspect and promptfoo."""

import pytest

from tests import data
from tests.conftest import started
from tests.files import real_tools
from tests.files.helpers import items, labels, run, texts, verdicts

pytestmark = pytest.mark.django_db


def sample(name):
    return data.shared(f"formats/{name}")


def by_question():
    prompts = {key: found.prompt.split()[0] for key, found in texts().items()}
    return sorted((prompts[key], judge, value) for key, judge, value in verdicts("item__key", "judge__name", "value"))


def test_a_log_from_inspect(request, tmp_path):
    folder = started(request, real_tools.inspect_logs(tmp_path))
    run(folder / "eval", folder / "json")
    outcomes = [("bad-case", "fail"), ("garbled-case", None), ("good-case", "pass")]
    assert by_question() == [(case, "openai-api/mock/grader", value) for case, value in outcomes for _ in range(4)]


def test_results_from_promptfoo(request, tmp_path):
    folder = started(request, real_tools.promptfoo_results(tmp_path))
    run(folder / "out.json")
    outcomes = [("bad-case", "fail"), ("garbled-case", None), ("good-case", "pass")]
    assert by_question() == [(case, "openai:chat:grader", value) for case, value in outcomes]
    assert "nothing new" in run(folder / "out.jsonl")


@pytest.mark.parametrize("ending", ["eval", "json"])
def test_the_inspect_samples(ending):
    run(sample(f"inspect/model-graded-fact.{ending}"))
    assert verdicts("judge__name", "value") == [("openai/gpt-4o-mini", "pass")]
    (found,) = texts().values()
    assert [message["role"] for message in found.prompt] == ["user", "user"]


def test_the_promptfoo_sample():
    run(sample("promptfoo"))
    assert verdicts("criterion__name", "value") == [("Tone", "pass"), ("Topicality", "fail")]


def test_the_langfuse_samples():
    run(sample("langfuse"))
    found = {(key[:4], name): value for key, name, value in verdicts("item__key", "criterion__name", "value")}
    assert found == {
        ("8e41", "correctness"): "10",
        ("8e41", "hallucination"): "9",
        ("8e41", "toxicity"): "0",
        ("fee6", "toxicity"): "8",
        ("fee6", "hallucination"): "0",
    }
    assert all("Tokyo" in str(found.prompt) and "Tokyo" in str(found.responses) for found in texts().values())


def test_the_fastchat_samples():
    folder = sample("fastchat")
    answers = {
        (row["question_id"], row["model_id"]): row["choices"][0]["turns"]
        for path in (folder / "model_answer").iterdir()
        for row in data.read_jsonl(path)
    }
    pair, single = (folder / f"model_judgment/gpt-4_{kind}.jsonl" for kind in ("pair", "single"))
    run(pair)
    sides = {"model_1": "a", "model_2": "b", "tie": "tie", "error": None}
    rows = data.read_jsonl(pair)
    assert verdicts("value") == [sides[row[game]] for row in rows for game in ("g1_winner", "g2_winner")]
    expected = [[answers[row["question_id"], row[model]][0] for model in ("model_1", "model_2")] for row in rows]
    assert [found.responses for found in texts().values()] == expected
    run(single, project="q")
    rows = data.read_jsonl(single)
    assert verdicts("value", project="q") == [str(row["score"]) for row in rows]
    expected = [[answers[row["question_id"], row["model"]][row["turn"] - 1]] for row in rows]
    assert [found.responses for found in texts("q").values()] == expected


def test_the_arena_hard_sample():
    run(sample("arena_hard"))
    assert verdicts("value") == "b b a b b b a b b b b b b a a a a a a b b a tie b b tie b a".split()  # noqa: SIM905
    assert {(item.model_a, item.model_b) for item in items().values()} == {("gpt-4-0314", "gpt-4o-mini")}


@pytest.mark.parametrize(("name", "judged"), [("export.json", 5), ("export.min.json", 0), ("export.csv", 0)])
def test_the_label_studio_samples(name, judged):
    run(sample(f"label_studio/{name}"))
    found = [value for *_, value in sorted(labels("item__key", "annotator__name", "value"))]
    assert found == ["a", "a", "tie", "b", "b", "b", "a", "tie", "b"]
    assert verdicts("value") == ["a", "tie", "b", "a", "b"][:judged]
