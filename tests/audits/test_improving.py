import json
import re

import pytest
from django.core.management import CommandError

from annotations.models import Criterion, Item
from calibrate.audits import examples, trials
from calibrate.audits.comparison import compare
from calibrate.audits.drift import drift
from calibrate.audits.gate import gate
from calibrate.configuration import configure
from calibrate.reports.plan import plan
from calibrate.routing.choices import active_judge
from judges import versions
from judges.models import Summary
from tests import data, pages
from tests.audits.judged import checks_when_told, command, do_jobs, sums
from tests.judging import fixtures, servers

LABELLED = {f"item-{n}" for n in range(140)}


@pytest.fixture
def project(db, mock):
    """Of 200 sums, a random 140 are labelled. The judge passes them all."""
    items, labels = sums(200)
    mock.script, found = checks_when_told, data.load(items + labels[:140], labels_random=True)
    fixtures.run(fixtures.define(found, mock, samples=1, input_price=1, output_price=1))
    mock.calls.clear()
    return found


def keys(split):
    return {item.key for item in Item.objects.all() if item.split == split}


def asked(call):
    return f"item-{re.findall(r'What is ([0-9]+) ', call.user)[-1]}"


def seen(mock):
    return {f"item-{n}" for call in mock.calls for n in re.findall(r"What is (\d+) ", call.user)}


def test_from_disagreements_to_promotion_by_command(project, mock, capsys, tmp_path):
    wrong = {row["id"] for row in json.loads(command(capsys, "improve", "p", "--json"))["disagreements"]}
    assert wrong == keys("dev") & {f"item-{n}" for n in range(0, 140, 3)}

    (tmp_path / "prompt.txt").write_text(command(capsys, "improve", "p", "--draft"))
    assert "1. Check the (sum) yourself.\n\n{guidelines}" in (tmp_path / "prompt.txt").read_text()
    tried = json.loads(command(capsys, "improve", "p", "--prompt", tmp_path / "prompt.txt", "--json"))
    assert seen(mock) == keys("dev") & LABELLED
    assert (tried["outcome"], tried["fixed"]["count"], tried["broken"]["count"]) == ("better", len(wrong), 0)
    assert tried["costs"][1]["value"] == pytest.approx(0.12) and active_judge(project).name == "judge"

    tested = json.loads(command(capsys, "promote", "p", "judge v2", "--json"))
    assert tested["split"] == "test" and tested["fixed"]["count"] == 47 - len(wrong) and not tested["fixed"]["items"]
    assert active_judge(project).name == "judge v2" and len(mock.calls) == 1 + 200
    assert data.figures(project, "judge v2")["accuracy"].value == 1 and data.figures(project)["labels"].value == 140


def test_a_revision_that_knows_only_the_dev_answers_wins_nowhere(project, mock, capsys, tmp_path):
    known = keys("dev") & {f"item-{n}" for n in range(0, 140, 3)}
    mock.script = lambda call: f"Verdict: [[{'fail' if asked(call) in known else 'pass'}]]"
    (tmp_path / "prompt.txt").write_text("Remember the mistakes.")
    assert json.loads(command(capsys, "improve", "p", "--prompt", tmp_path / "prompt.txt", "--json"))["fixed"]["count"]
    command(capsys, "promote", "p", "judge v2")
    assert data.figures(project, "judge v2")["accuracy"].value == pytest.approx(2 / 3, abs=0.06)
    assert compare(project, "judge", "judge v2", "overall").difference.value == 0
    assert not gate(project, {"accuracy": 0.72}, {}).passed
    configure(project, {"strategy": "entropy"})
    assert max(mix.points[0].accuracy.value for mix in plan(project, None, None, None).mixes) < 0.73
    accuracy = drift(project, "judge v2").latest.measures[0]
    assert accuracy.n == data.figures(project, "judge v2")["accuracy"].n == len(keys("test") & LABELLED)


def test_a_candidate_must_hold_up_against_the_judge_that_it_would_displace(project, mock, capsys, tmp_path):
    for prompt in ("Be nice.", "Check the sum."):
        (tmp_path / "prompt.txt").write_text(prompt)
        command(capsys, "improve", "p", "--prompt", tmp_path / "prompt.txt")
    command(capsys, "promote", "p", "judge v3")
    with pytest.raises(CommandError, match="judge v2 is worse than judge v3"):
        command(capsys, "promote", "p", "judge v2")


def test_examples_come_from_the_dev_split_and_earn_no_credit(project, mock, capsys):
    dev, test = (min(keys(split) & {f"item-{n}" for n in range(0, 140, 3)}) for split in ("dev", "test"))
    with pytest.raises(CommandError, match="must be an item of the dev split"):
        command(capsys, "improve", "p", "--example", test)
    mistakes = len(json.loads(command(capsys, "improve", "p", "--json"))["disagreements"])
    tried = json.loads(command(capsys, "improve", "p", "--example", dev, "--json"))
    assert tried["fixed"]["count"] == mistakes - 1 and tried["rows"][0]["other"]["value"] < 1
    assert [example.value for example in versions.named(project, "judge v2").spec.examples] == ["fail"]


def test_each_candidate_uses_the_test_split_once_and_a_worse_one_needs_force(project, mock, api):
    lead, mock.script = api(project), lambda call: "Verdict: [[fail]]"

    def post(path, **body):
        reply = lead.post(f"/api/v1/projects/p/{path}", body, "application/json")
        do_jobs()
        return reply.json()

    first, second = (post("trials", prompt=prompt)["id"] for prompt in ("Be harsh.", "Be harsher."))
    shown = lead.get(f"/api/v1/projects/p/trials/{first}").json()
    assert shown["test"] is None and shown["dev"]["split"] == "dev" and not seen(mock) & keys("test")
    assert "before promoting" in post(f"trials/{first}/promotion", force=True)["error"]
    assert [post(f"trials/{pk}/test")["test_use"] for pk in (second, first, second)] == [1, 2, 1]
    assert "is worse than judge" in post(f"trials/{first}/promotion")["error"]
    assert trials.test_uses(project) == 2 and active_judge(project).name == "judge"

    post(f"trials/{first}/promotion", force=True, max_cost=0.001)
    assert "did not finish" in lead.get(f"/api/v1/projects/p/trials/{first}").json()["error"]
    assert active_judge(project).name == "judge"
    post(f"trials/{first}/promotion", force=True)
    assert active_judge(project).name == "judge v2"
    assert Summary.objects.filter(judge=active_judge(project)).count() == 200


@pytest.mark.parametrize(
    ("form", "words"),
    [({}, "Nothing has changed"), ({"prompt": "My {own} words"}, "has a slot {own}"), ({"max_cost": "lots"}, "amount")],
)
def test_a_refused_revision_keeps_what_was_typed(project, signed_in, form, words):
    page = signed_in(project).post("/p/p/improve", form).text
    assert words in page and form.get("prompt", "Length is no merit") in page
    assert versions.of(project).count() == 1


def test_a_reason_given_in_the_swapped_order_says_so(db):
    votes = [(0, "ba"), (0, "ab"), (1, "ba")]
    project = data.load(data.pairs(2) + [data.verdict(n, "a", order=order, rationale=order) for n, order in votes])
    items = list(Item.objects.order_by("key").values_list("pk", flat=True))
    shown = examples.shown(items, Criterion.objects.get(), [active_judge(project)])
    assert [row.reason for row in shown] == ["ab", "(The judge saw response b as A.) ba"]


def test_in_chromium_a_lead_goes_from_a_disagreement_to_a_promoted_version(install, browser, mock, tmp_path):
    mock.script, install.environment[servers.KEY_VARIABLE] = checks_when_told, servers.KEY
    items, labels = sums(160)
    install.run("import", "p", data.write_jsonl(tmp_path / "rows.jsonl", items + labels[:130]), "--labels-random")
    settings = {"name": "grader", "model": "mock-1", "samples": 1} | mock.settings("openai")
    (tmp_path / "judge.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    install.run("judge", "p", tmp_path / "judge.toml")
    with install.serving() as url:
        page = pages.join(browser, install.first_account_link, "lead")
        page.set_default_timeout(90_000)
        page.goto(f"{url}/p/p/report-card")
        page.locator("#leniency").get_by_text("Revise the judge").click()
        page.locator("[name=example]").first.check()
        page.get_by_text("Have the model draft it").click()
        page.get_by_text("The model has added rules").wait_for()
        assert "Check the (sum)" in page.input_value("#prompt") and page.locator("[name=example]").first.is_checked()
        page.get_by_text("Try this version").click()
        page.get_by_role("button", name="Score on the test split").click()
        page.get_by_text("use 1 of 1").wait_for()
        assert "agrees with people more" in page.locator("#test .answer").inner_text()
        page.get_by_role("button", name="Promote", exact=True).click()
        page.get_by_text("See its report card").click()
        page.locator("#leniency.not-found").wait_for()
    assert not page.problems
    assert "PASS grader v2" in install.run("gate", "p", "--min", "kappa=0.8")
    assert install.attempt("gate", "p", "--judge", "grader", "--min", "kappa=0.8").returncode == 1
