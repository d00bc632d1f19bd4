import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from calibrate.audits.card import card
from calibrate.stats import biases, estimator, joint
from calibrate.stats.sample import History, select
from tests import data
from tests.audits.judged import rows_of


@pytest.fixture
def reference():
    return json.loads(data.shared("reference_values.json").read_text())


def scored(n, a, b, **more):
    return data.verdict(n, "tie" if abs(a - b) < 1e-9 else "a" if a > b else "b", score_a=a, score_b=b, **more)


def test_the_position_example(db, reference):
    given, expected = (reference["position_bias_demo"][key] for key in ("input", "expected"))
    bonus, rows = given["first_slot_bonus"], data.pairs(12)
    for n, (x, y) in enumerate(given["quality_X_Y"]):
        rows += [scored(n, x + bonus, y, order="ab"), scored(n, x, y + bonus, order="ba")]
        rows.append(data.label(n, {"X": "a", "Y": "b", "tie": "tie"}[expected["truth"][n]]))
    report = card(data.load(rows), "judge")
    found, matches = rows_of(report), expected["matches_truth"]
    assert found["conflict_rate"].value == pytest.approx(expected["conflict_rate"])
    assert found["first_position_rate"].value == pytest.approx(19 / 24)
    assert found["accuracy_one_order"].value == pytest.approx((matches["xFirst"] + matches["yFirst"]) / 24)
    assert found["accuracy_swap_and_agree"].value == pytest.approx(matches["swapped"] / 12)
    assert found["accuracy_both_orders"].value == 1
    by_gap = [(row.title, row.value) for row in report.findings[0].sections[1].rows]
    assert by_gap == [("Gap of 0", 1), ("Gap of 1", 1), ("Gap of 2", 0), ("Gap of 4", 0)]
    assert report.findings[0].outcome == "too little data"


def test_the_length_example(db, reference):
    demo, rows = reference["length_control_demo"], []
    for n, (concise, short, verbose, long) in enumerate(demo["input"]["rows_qualityC_wordsC_qualityV_wordsV"]):
        rows.append(data.pairs(1, n)[0] | {"response_a": "c" * short, "response_b": "v" * long})
        rows[-1] |= {"model_a": "concise", "model_b": "verbose"}
        rows.append(scored(n, concise + 0.01 * short, verbose + 0.01 * long, order="ab"))
        rows.append(data.label(n, {0: "a", 0.5: "tie", 1: "b"}[demo["expected"]["human"][n]]))
    found, rates = rows_of(card(data.load(rows), "judge")), demo["expected"]["V_win_rate"]
    assert found["judged_win_rate", "verbose"].value == rates["judged"]
    assert found["rescored_win_rate", "verbose"].value == rates["controlled"]
    assert found["accuracy_rescored"].value == 1
    controlled = reference["length_controlled_logistic"][0]["expected"][2]
    assert found["length_controlled_win_rate", "verbose"].value == pytest.approx(controlled, abs=1e-6)
    assert found["length_controlled_win_rate", "concise"].value == pytest.approx(1 - controlled, abs=1e-6)


def test_the_lift_example(db, reference):
    (case,) = reference["self_preference_lift"]
    rows = [item | {"model_a": "other", "model_b": "J-7b"} for item in data.pairs(4)]
    for judge, pairs in case["input"].items():
        name = {"peer1": "left", "peer2": "right"}.get(judge, judge)
        for n, outcomes in enumerate(pairs):
            values = ({1: "b", 0.5: "tie", 0: "a"}[outcome] for outcome in outcomes)
            rows += [data.verdict(n, value, name, order=o) for value, o in zip(values, ("ab", "ba"), strict=True)]
    assert rows_of(card(data.load(rows), "J"))["self_preference_lift"].value == case["expected"]


def test_the_leniency_examples(reference):
    for case in reference["leniency"]:
        cells = case["input"]
        table = np.array([[cells["tp"], cells["fp"]], [cells["fn"], cells["tn"]]], dtype=float)
        assert biases.leniency(table) == pytest.approx(case["expected"])


@pytest.mark.filterwarnings("ignore:An input array is constant")
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=2, max_size=30))
def test_correlations_of_a_table_equal_scipy(pairs):
    (x, y), table = np.array(pairs).T, np.zeros((6, 4))
    np.add.at(table, (x, y), 1)
    ours = biases.spearman(table), biases.kendall(table), biases.pearson(table, np.arange(6.0), np.arange(4.0))
    theirs = [test(x, y).statistic for test in (stats.spearmanr, stats.kendalltau, stats.pearsonr)]
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_the_length_controlled_interval_covers():
    covered = 0
    for seed in range(300):
        random, question = np.random.default_rng(seed), np.arange(120) // 4
        longer_by = random.normal(0.5, 1, 120)
        luck = random.logistic(size=30)[question] if seed % 2 else random.logistic(size=120)
        won = 0.3 + np.tanh(longer_by / longer_by.std(ddof=1)) + luck > 0
        rate = biases.length_controlled(won * 1.0, longer_by, question).win_rate
        covered += rate.low <= 1 / (1 + np.exp(-0.3)) <= rate.high
    assert 0.92 <= covered / 300 <= 0.99


@pytest.mark.parametrize("won", [np.ones(40), (np.arange(40) >= 20) * 1.0])
def test_there_is_no_win_rate_where_length_or_one_side_decides(won):
    assert np.isnan(biases.length_controlled(won, np.arange(40) - 19.5, np.arange(40)).win_rate.value)


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_the_joint_table_of_verdicts_is_the_estimators_own(seed, batches):
    random, zeros = np.random.default_rng(seed), np.zeros(150, dtype=np.int64)
    u, (verdict, human), batch = (
        random.random(150),
        random.integers(3, size=(2, 150)),
        random.integers(batches, size=150),
    )
    chosen = random.random(150) < 0.1
    answered = chosen | (u < 0.12 * batch)
    sample = select(History(batch, zeros, np.arange(150), u, zeros, zeros, answered, chosen, zeros))
    human = np.where(answered, human, estimator.MISSING)
    ours = joint.Routed(sample, verdict, human, 3, False).point(verdict, 3)[:, :-1]
    np.testing.assert_allclose(ours, estimator.table(estimator.tally(sample, verdict, human, 3, False)), atol=1e-6)
    assert ours.sum() == pytest.approx(150)
