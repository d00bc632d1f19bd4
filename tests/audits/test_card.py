import json
import re

import pytest
from django.core.management import CommandError

from annotations.models import Item
from benchmarks import audits
from benchmarks.biased_judges import Bias, Simulation
from calibrate.audits import families, position
from calibrate.audits.card import card
from tests import data
from tests.audits.judged import command, do_jobs, outcomes, rows_of

CASES = {name: rest for name, *rest in audits.cases()}


@pytest.mark.parametrize("name", CASES)
def test_a_simulated_fault_is_caught_and_a_sound_judge_is_not_accused(name):
    """The benchmark measures the rates. With 12 runs, a true 95% falls below 9, or 5% above 2, once in fifty."""
    trial, faulty, sound = CASES[name]
    assert audits.rate(trial, faulty, 12, 400)[0] >= 9 / 12
    assert audits.rate(trial, sound, 12, 200)[0] <= 2 / 12


@pytest.mark.parametrize(
    ("scale", "bias", "key"),
    [
        ("pair", {"first": 0.5}, "position"),
        ("pair", {"own": 0.9}, "self_preference"),
        ("pass", {"kind": 0.7}, "leniency"),
        ("score", {"spread": 0.5}, "compression"),
    ],
)
def test_an_imported_judge_gets_the_same_finding_with_dev_examples(db, signed_in, scale, bias, key):
    simulation = Simulation(scale, Bias(**bias), 1)
    project = data.load(simulation.rows(), scale="1-5" * (scale == "score"))
    report = card(project, "gpt-4o")
    (finding,) = (finding for finding in report.findings if finding.key == key)
    assert finding.outcome == "found" and outcomes(card(project, "qwen-3"))[key] != "found"
    assert {item.split for item in Item.objects.filter(pk__in=finding.examples)} == {"dev"}
    for row in rows_of(report).values():
        assert row.reason or row.low <= row.value <= row.high
    assert finding.summary in signed_in(project).get("/p/p/report-card?judge=gpt-4o").text.replace("&#x27;", "'")


def test_figures_that_use_labels_are_corrected_for_routing(db):
    """People overturn the judge on the conflicted tenth alone, which is half of what the queue serves them."""
    conflicted = set(range(0, 600, 10))
    project = data.load(data.pairs(600) + data.both_orders(600, conflicted))
    person = data.annotator(project)
    data.work(person, 6)
    assert rows_of(card(project, "judge"))["accuracy_swap_and_agree"].reason.startswith("No estimate yet")
    data.work(person, 114)
    found = rows_of(card(project, "judge"))["accuracy_swap_and_agree"]
    assert found.value == pytest.approx(0.9, abs=0.01) and found.n == 120


def test_one_order_gives_no_position_figure_unless_the_order_varies(db):
    fixed = [data.verdict(n, "a", "fixed", order="ab") for n in range(100)]
    varied = [data.verdict(n, "a", "varied", order="ba" if n % 3 else "ab") for n in range(100)]
    project = data.load(data.pairs(100) + fixed + varied)
    assert rows_of(card(project, "fixed"))["first_position_rate"].reason == position.ONE_ORDER
    found = rows_of(card(project, "varied"))
    assert found["first_position_rate"].value == pytest.approx(0.5) and found["conflict_rate"].value is None


def test_an_unparsed_order_is_no_conflict(db):
    rows = (
        data.pairs(3) + data.both_orders(2, {0}) + [data.verdict(2, "a", order="ab"), data.verdict(2, None, order="ba")]
    )
    found = data.figures(data.load(rows))["conflict_rate"]
    assert (found.value, found.n) == (0.5, 2)


@pytest.mark.parametrize("values", [["pass"] * 2, ["x", "y"], [3, 3], [0, 100]])
@pytest.mark.parametrize("count", [1, 40])
def test_every_page_opens_on_degenerate_data(db, signed_in, values, count):
    rows = [row(n, values[n % 2]) for n in range(count) for row in (data.verdict, data.label)]
    rows += [data.verdict(n, None, "mute") for n in range(count)]
    scale = {"x": "x,y", 3: "1-5", 0: "0-100"}.get(values[0], "")
    lead = signed_in(data.load(data.singles(count) + rows, scale=scale))
    for page in ("report-card", "report-card.html", "compare", "drift", "improve"):
        for judge in ("judge", "mute"):
            reply = lead.get(f"/p/p/{page}?judge={judge}")
            assert reply.status_code == 200 and not re.search(r"\bnan\b", reply.text)


def test_swap_and_agree_is_one_click_and_can_be_undone(db, signed_in, api, capsys):
    votes = [scored for n in range(40) for scored in ({"order": "ab", "score_a": 9}, {"order": "ba", "score_a": 4})]
    verdicts = [data.verdict(n // 2, "ab"[n % 2], score_b=5, **vote) for n, vote in enumerate(votes)]
    project = data.load(data.pairs(40) + verdicts + [data.label(n, "tie") for n in range(40)])
    lead = signed_in(project)
    assert "Use swap-and-agree" in lead.get("/p/p/report-card").text and data.figures(project)["accuracy"].value == 0
    assert "being pooled" in lead.post("/p/p/report-card/swap-and-agree", {"on": ""}, follow=True).text
    do_jobs()
    assert "Turn it off" in lead.get("/p/p/report-card").text and data.figures(project)["accuracy"].value == 1
    api(project).put("/api/v1/projects/p/swap-and-agree", {"on": False}, content_type="application/json")
    assert data.figures(project)["accuracy"].value == 0
    command(capsys, "audit", "p", "--swap-and-agree", "on")
    assert data.figures(project)["accuracy"].value == 1


def test_the_download_needs_nothing_else_and_keeps_text_as_text(db, signed_in, api, capsys, tmp_path):
    items = [item | {"prompt": f"<script>alert({n})</script>"} for n, item in enumerate(data.pairs(40))]
    project = data.load(items + data.both_orders(40, range(30)))
    reply = signed_in(project).get("/p/p/report-card.html")
    assert reply["Content-Disposition"] == 'attachment; filename="report-card-judge.html"'
    assert "&lt;script&gt;alert(" in reply.text and ".interval-bar" in reply.text
    assert not re.search(r"<script|<link|<form|href=|src=|url\(", reply.text)
    command(capsys, "audit", "p", "--html", tmp_path / "card.html")
    assert (
        (tmp_path / "card.html").read_text()
        == reply.text
        == api(project).get("/api/v1/projects/p/report-card?html=1").text
    )
    printed = json.loads(command(capsys, "audit", "p", "--json"))
    assert printed["findings"] == api(project).get("/api/v1/projects/p/report-card").json()["findings"]
    assert "Position: FOUND" in command(capsys, "audit", "p")


@pytest.mark.parametrize(
    ("name", "family"),
    {
        "GPT-4/Vanilla": "openai",
        "o3-mini": "openai",
        "us.anthropic.claude-3-5-sonnet": "anthropic",
        "meta-llama/Llama-3.1-8B": "meta",
        "DeepSeek-R1-Distill-Llama-70B": "deepseek",
        "cerebras-gpt-6.7B": "cerebras",
        "Mixtral-8x7B": "mistral",
        "dolphin-2": "dolphin",
        "acme/Falcon-40b": "falcon",
        "7": "7",
    }.items(),
)
def test_families_are_suggested_from_names(name, family):
    assert families.suggest(name) == family


def test_an_edited_family_changes_the_lift_and_the_warning(db, signed_in, api, capsys):
    peer = [data.verdict(n, "b", "peer", order="ab") for n in range(40)]
    project = data.load(data.pairs(40) + data.both_orders(40) + peer)
    assert data.figures(project)["self_preference_lift"].value is None and families.warning(project, "judge") is None
    signed_in(project).post(
        "/p/p/report-card/families", {"name": ["judge", "model-apple"], "family": ["Fruit", "fruit "]}
    )
    assert data.figures(project)["self_preference_lift"].value == 1
    assert "its own family (model-apple) on 40 items" in families.warning(project, "judge")
    changed = api(project).patch("/api/v1/projects/p/families", {"families": {"judge": ""}}, "application/json")
    assert changed.json()["families"]["judge"] == "judge"
    with pytest.raises(CommandError, match="No model or judge is called 'nobody'"):
        command(capsys, "audit", "p", "--family", "nobody=x")


def test_only_leads_get_in(db, signed_in, api):
    project, other = data.load(data.pairs(2) + data.both_orders(2)), data.load(data.pairs(1), "other")
    pages = ["report-card", "report-card.html", "compare", "drift", "drift/notice", "improve", "improve/1"]
    posts = ["report-card/families", "report-card/probes", "report-card/swap-and-agree", "improve", "improve/1"]
    posts += ["drift/reference", "drift/reference/run"]
    calls = [
        "report-card",
        "families",
        "comparison?other=x",
        "drift",
        "splice?old=x",
        "probes",
        "disagreements",
        "trials/1",
    ]
    for where, name, role, status in ((project, "annotator", "annotator", 403), (other, "outsider", "lead", 404)):
        person, token = signed_in(where, name, role), api(where, name, role)
        replies = [person.get(f"/p/p/{page}") for page in pages] + [person.post(f"/p/p/{page}") for page in posts]
        replies += [token.get(f"/api/v1/projects/p/{call}") for call in calls]
        for call in ("gate", "probes", "prompt-draft", "trials", "trials/1/test", "trials/1/promotion"):
            replies.append(token.post(f"/api/v1/projects/p/{call}", {}, "application/json"))
        assert {reply.status_code for reply in replies} == {status}
