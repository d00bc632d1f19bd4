"""What audits must not conclude from thin, one-sided or stale data."""

import numpy as np
import pytest
from django.core.management import CommandError

from annotations.db import touch
from annotations.models import Criterion, Item
from calibrate.audits import swapping
from calibrate.audits.card import card
from calibrate.audits.comparison import compare
from calibrate.audits.gate import gate
from calibrate.models.routing import Fit
from calibrate.reports.frames import Frame
from calibrate.routing import gathering
from calibrate.routing.choices import active_judge
from judges import versions
from tests import data
from tests.audits.judged import command, outcomes, rows_of, sums
from tests.judging import fixtures


def rated(verdicts, labels, items=None, **options):
    rows = [data.verdict(n, value) for n, value in enumerate(verdicts)]
    rows += [data.label(n, value) for n, value in enumerate(labels)]
    return data.load((items or data.singles(len(verdicts))) + rows, **options)


@pytest.mark.parametrize("verdict", ["pass", "fail"])
def test_a_judge_with_one_verdict_has_intervals_with_width(db, verdict):
    project = rated([verdict] * 60, ["pass", "fail"] * 30)
    report = card(project, "judge")
    for name in ("false_pass_rate", "false_fail_rate", "pass_bias", "criteria_rate", "leniency"):
        assert 0.05 < rows_of(report)[name].high - rows_of(report)[name].low < 0.25
    assert outcomes(report)["leniency"] == "found"
    assert not gate(project, {f"{verdict}_recall": 0.99}, {}).passed


def test_a_judge_with_one_score_has_a_compression_interval_with_width(db):
    found = rows_of(card(rated([3] * 40, [1, 2, 4, 5] * 10, scale="1-5"), "judge"))["score_compression"]
    assert 0.4 < found.low < 0.9 and found.value == pytest.approx(1)


def test_two_fails_do_not_convict_a_judge_of_leniency(db):
    found = card(rated(["pass"] * 200, ["fail"] * 2 + ["pass"] * 198), "judge").findings[0]
    assert found.outcome == "too little data" and "has 198 and 2" in found.summary


@pytest.mark.parametrize("label", ["pass", "fail"])
def test_two_answers_of_its_family_neither_convict_nor_clear_a_judge(db, label):
    items = [item | {"model": "judge" if n < 2 else "llama"} for n, item in enumerate(data.singles(200))]
    rest = ["pass", "fail"] * 99
    report = card(rated(["pass"] * 2 + rest, [label] * 2 + rest, items), "judge")
    assert outcomes(report)["self_preference"] == "too little data"
    assert "has 2 on one" in rows_of(report)["self_preference_over_people"].reason


def test_a_judge_run_on_the_labelled_items_is_no_peer(db):
    items = [item | {"model_a": "judge", "model_b": "llama"} for item in data.pairs(120)]
    rows = [data.verdict(n, "a", order="ab") for n in range(120)] + [data.label(n, "b") for n in range(40)]
    project = data.load(
        items + rows + [data.verdict(n, "b", "peer", order="ab") for n in range(40)], labels_random=True
    )
    assert rows_of(card(project, "judge"))["self_preference_lift"].value is None
    data.load([data.verdict(n, "a", "peer", order="ab") for n in range(40, 120)])
    assert rows_of(card(project, "judge"))["self_preference_lift"].value == pytest.approx(1 / 3)


@pytest.mark.parametrize(("items", "labels"), [(6, 6), (100, 14)])
def test_a_few_labels_settle_no_comparison(db, items, labels):
    project = rated(["pass"] * items, ["pass", "fail"] * (labels // 2), labels_random=True)
    data.load([data.verdict(n, "pass", "other") for n in range(items)])
    found = compare(project, "judge", "other", "")
    assert found.outcome == "too little data" and f"has {labels}" in found.difference.reason


def test_the_gate_call_reads_no_stale_predictions(db, api):
    truth = ["pass", "fail"] * 30
    project = rated(truth, truth, data.singles(62))
    assert Fit.objects.update(learned_from="older labels")
    touch(project.pk)
    reply = api(project).post("/api/v1/projects/p/gate", {"min": {"accuracy": 0.8}}, "application/json").json()
    assert reply["passed"] and reply["checks"][0]["figure"]["n"] == 60
    assert Fit.objects.get().learned_from != "older labels"


def test_files_and_the_api_refuse_an_example_of_the_test_split(db, mock, api, capsys, tmp_path):
    items, labels = sums(20)
    project = data.load(items + labels)
    fixtures.define(project, mock)
    by_split = {item.split: item.pk for item in Item.objects.all()}

    def draft(split):
        example = {"item": by_split[split], "criterion": Criterion.objects.get().pk, "value": "pass"}
        return {"name": "taught", "model": "mock-1", "endpoint": "openai", "examples": [example]}

    with pytest.raises(CommandError, match="dev split"):
        command(capsys, "judge", "p", fixtures.judge_file(tmp_path, **draft("test")))
    lead = api(project)
    refused, taken = (lead.post("/api/v1/projects/p/judges", draft(s), "application/json") for s in ("test", "dev"))
    assert "dev split" in refused.json()["error"] and taken.status_code < 300
    assert [example.item for example in versions.named(project, "taught").spec.examples] == [by_split["dev"]]


def test_swap_and_agree_passes_to_the_next_version(db, mock):
    project = data.load(data.pairs(2))
    swapping.switch(fixtures.define(project, mock).judge, True, now=True)
    assert fixtures.define(project, mock, prompt="Be brief.").judge.swap_and_agree


def test_the_learner_sees_the_ties_of_swap_and_agree(db):
    votes = [data.verdict(0, "a", order="ab"), data.verdict(0, "tie", order="ba")]
    project = data.load(data.pairs(1) + votes)
    for on, verdict in ((True, 1), (False, 0)):
        swapping.switch(active_judge(project), on, now=True)
        seen = gathering.evidence(Frame(project), Criterion.objects.get(), active_judge(project))
        assert np.array_equal(seen.pooled.verdict, [verdict])


def test_small_batches_are_not_cleared_of_drift(db, signed_in, capsys):
    for start, verdict in ((0, "pass"), (20, "fail")):
        rows = data.singles(20, start) + [data.verdict(start + n, verdict) for n in range(20)]
        project = data.load(rows, batch=verdict)
    assert "Too little data to compare fail with pass" in command(capsys, "drift", "p")
    assert "Too little data</strong> to compare" in signed_in(project).get("/p/p/drift").text
