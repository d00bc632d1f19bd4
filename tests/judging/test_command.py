import json
import os
import subprocess
import tomllib
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from annotations.models import Criterion
from judges.models import Answer, Endpoint, Judge, Summary, Verdict, Version
from tests import data
from tests.judging.fixtures import judge_file
from tests.judging.servers import Say, prefers_apple

pytestmark = pytest.mark.django_db


def command(*arguments):
    output = StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=output)
    return output.getvalue()


@pytest.fixture
def judge(mock, tmp_path):
    return lambda *options, **given: command("judge", "p", judge_file(tmp_path, **mock.settings() | given), *options)


def test_a_rerun_buys_nothing_and_an_edit_is_a_new_version(mock, judge):
    data.load(data.pairs(3))
    assert "saved 12 of 18 calls" in judge()
    assert "nothing left" in judge(concurrency=2) and len(mock.calls) == 6
    assert "configure p 'judge=judge v2'" in judge(prompt="Be strict.") and mock.calls[-1].user.startswith("Be strict.")
    assert json.loads(judge("--json").splitlines()[-1])["judge"] == "judge"
    assert len(mock.calls) == 12 and Judge.objects.count() == 2


def test_a_mistyped_model_leaves_no_empty_version_behind(mock, judge):
    data.load(data.pairs(3))
    mock.script = lambda call: Say("No such model", status=404) if call.body["model"] == "typo" else prefers_apple(call)
    with pytest.raises(CommandError, match="No such model"):
        judge(model="typo")
    judge()
    assert (Judge.objects.get().name, Version.objects.get().spec.model) == ("judge", "mock-1")


def test_looking_changes_nothing(mock, judge):
    data.load(data.pairs(7))
    assert "<response_a>\nBanana" in judge("--preview")
    assert "7 items to judge: 14 to 42 calls, at an unknown price" in judge("--estimate")
    mock.script = lambda call: '1. Look for "\\n" and """.\n2. Décide.'
    assert tomllib.loads(judge("--write-steps"))["steps"] == '1. Look for "\\n" and """.\n2. Décide.\n'
    assert not Judge.objects.exists() and not Endpoint.objects.exists()
    mock.script = prefers_apple
    assert "The rest: 2 items" in judge("--try")


def test_an_incomplete_run_ends_in_an_error(mock, judge):
    data.load(data.pairs(9))
    with pytest.raises(CommandError, match=r"cap of \$0.02"):
        judge("--max-cost", "$0.02", input_price=10, output_price=50, max_tokens=20)
    mock.script = lambda call: Say("Oops", status=500) if call.slot("response_a") == "Apple 1" else prefers_apple(call)
    with pytest.raises(CommandError, match=r"failed for 1 verdict.*Oops"):
        judge(name="other")


def test_it_warns_before_a_judge_referees_its_own_family(judge):
    data.load([row | {"model_a": "gpt-4"} for row in data.pairs(2)])
    assert "own family" in judge("--estimate", model="gpt-4o-mini")


def test_a_file_can_bring_its_own_rubric(mock, judge):
    data.load(data.singles(2))
    tone = {"name": "tone", "scale": "1-3", "levels": {"1": "Rude", "3": "Warm"}, "steps": ["Read it aloud"]}
    judge(criteria=[tone, {"name": "safe", "scale": "pass,fail"}])
    assert list(Criterion.objects.values_list("name", flat=True)) == ["tone", "safe"]
    assert "- 3: Warm\n\nFollow these steps:\n1. Read it aloud" in mock.calls[0].user
    assert sorted(Summary.objects.values_list("value", flat=True)) == ["1", "1", "pass", "pass"]


@pytest.mark.parametrize(("mode", "expected"), [("exact_match", "fail"), ("contains", "pass"), ("reference", "pass")])
def test_references(mock, judge, mode, expected):
    with_one, without = data.singles(2)
    project = data.load([with_one | {"reference": "nothing | answer"}, without])
    assert "No reference to compare with" in judge(mode=mode, separator="|")
    assert dict(Summary.objects.values_list("item__key", "value")) == {"item-0": expected, "item-1": None}
    assert len(mock.calls) == 2 * (mode == "reference")
    assert mode == "reference" or data.figures(project)["judge_cost"].value == 0


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"sampels": 2}, "no setting `sampels`"),
        ({"samples": 0}, "samples"),
        ({"provider": "acme"}, "not a provider"),
        ({"api_key": "k"}, "Keep the key out"),
        ({"mode": "pairwise"}, "single responses"),
        ({"name": "imported"}, "already a judge"),
        ({"name": "a\0"}, "null character"),
        ({"prompt": "{response_a}"}, "cannot fill"),
        ({"prompt": "{response}", "steps": "Look"}, "Add {steps}"),
        ({"scale": "1-5"}, "on the scale pass, fail"),
        ({"levels": {"9": "Good"}}, "not on the scale"),
        ({"criterion": "missing"}, "no criterion"),
        ({"examples": [{"item": 999999, "criterion": 1, "value": "pass"}]}, "dev split"),
        ({"input_price": 1}, "both"),
        ({"provider": "anthropic", "temperature": 0}, "no temperature"),
        ({"concurrency": 0}, "concurrency"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_nothing(mock, judge, given, cause):
    data.load([*data.singles(1), data.verdict(0, "pass", judge="imported")])
    with pytest.raises(CommandError) as refusal:
        judge(**given)
    assert cause in str(refusal.value)
    assert not (mock.calls or Version.objects.exists() or Endpoint.objects.exists())


def test_a_file_saved_on_windows_is_the_same_version(mock, tmp_path):
    data.load(data.singles(1))
    path = judge_file(tmp_path, **mock.settings())
    text = path.read_text() + 'prompt = """\nBe strict.\nBe fair.\n"""\n'
    for content in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")):
        path.write_bytes(content)
        command("judge", "p", path)
    assert Version.objects.count() == 1
    for content, cause in ((text.encode("utf-16"), "Save it as UTF-8"), (b"name: judge", "not TOML")):
        path.write_bytes(content)
        with pytest.raises(CommandError, match=cause):
            command("judge", "p", path)


def test_the_administrator_grants_and_revokes_an_endpoint(mock, tmp_path):
    data.load(data.singles(1))
    path = judge_file(tmp_path, endpoint="local")
    command("endpoint", "local", "--provider", "vllm", "--base-url", f"{mock.url}/v1", "--project", "p")
    command("judge", "p", path)
    assert "none" in command("endpoint", "local", "--revoke", "p")
    with pytest.raises(CommandError, match="no endpoint 'local'"):
        command("judge", "p", path)


def test_a_real_model_fills_the_queue_through_samples_and_log_probabilities(llama, tmp_path):
    sums = [{"id": f"item-{n}", "prompt": "What is 2+2?", "response": str(4 + n)} for n in range(3)]
    project = data.load(sums, scale="1-5")
    # A model this small keeps to the format only when it is shown it.
    like = 'Reply like {"explanation": "Correct.", "verdict": "5"} or {"explanation": "Wrong.", "verdict": "1"}'
    given = {"provider": "openai", "base_url": llama, "model": "smollm2", "concurrency": 4, "timeout": 600}
    given |= {"prompt": f"{{prompt}}\n{{response}}\n{like}", "structured": True, "max_tokens": 60}
    command("judge", "p", judge_file(tmp_path, name="sampled", early_stop=False, temperature=0.5, **given))
    command("judge", "p", judge_file(tmp_path, name="weighted", logprobs=True, temperature=0, **given))
    assert Verdict.objects.filter(judge__name="sampled").count() == 9
    assert Verdict.objects.filter(judge__name="sampled", value__isnull=False).exists()
    weighted = Verdict.objects.filter(judge__name="weighted", probabilities__isnull=False)
    assert any(len(v.probabilities) > 1 and sum(v.probabilities.values()) == pytest.approx(1) for v in weighted)
    assert set(Answer.objects.values_list("model", flat=True)) == {"smollm2"}
    assert Summary.objects.filter(judge__name="weighted", entropy__gt=0).exists()
    assert sorted(data.work(data.annotator(project), 3, lambda key: "3")) == ["item-0", "item-1", "item-2"]


def test_a_cap_too_small_for_one_call_says_to_raise_it(db, mock, tmp_path):
    data.load(data.pairs(1))
    file = judge_file(tmp_path, model="gpt-4o-mini", **mock.settings())
    with pytest.raises(CommandError, match="Raise --max-cost"):
        call_command("judge", "p", file, "--max-cost", "0.001")
    assert not mock.calls


@pytest.mark.parametrize("installed", [False, True])
def test_ci_carries_on_without_the_model_or_its_server(tmp_path, installed):
    server = tmp_path / "calibrate-tests" / "llama" / "env" / "bin" / "llama-server"
    server.parent.mkdir(parents=True)
    server.touch(0o755 if installed else 0o644)
    script = "set -euo pipefail; micromamba() { return 127; }; uv() { return 1; }; source .ci/setup/llama.sh; echo on"
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    ran = subprocess.run(["bash", "-c", script], cwd=Path(__file__).parents[2], env=variables, capture_output=True)
    assert ran.stdout == b"on\n" and b"will skip" in ran.stderr
