import json

import krippendorff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from annotations.scales import PAIR, PASS_FAIL, Scale, consensus
from calibrate.stats import agreement, estimator, raters
from calibrate.stats.annotators import Ratings, alternative_annotator_test
from judges.pooling import NO_VERDICT, Vote, pool
from tests import data

TABLE = "table_rows_judge_columns_human"
ratings = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=4, max_size=40)


@pytest.fixture(scope="module")
def reference():
    return json.loads(data.shared("reference_values.json").read_text())


def tabulated(pairs, size):
    table = np.zeros((size, size))
    np.add.at(table, tuple(np.array(pairs, dtype=int).reshape(-1, 2).T), 1)
    return table


def alpha_among(rows, scale, level):
    counts = np.array([[column.count(value) for value in scale] for column in zip(*rows, strict=True)], dtype=float)
    counts = counts[counts.sum(axis=1) > 1]
    return raters.alpha_among(counts, np.arange(len(counts)), level)


def test_kappa_and_pi(reference):
    for statistic, cases in ((agreement.kappa, "cohen_kappa"), (agreement.pi, "scott_pi")):
        for case in reference[cases]:
            found = case["input"]
            table = found.get(TABLE) or tabulated(np.c_[found["judge"], found["human"]] - 1, 5)
            value = statistic(np.array(table, dtype=float), found.get("weights") or "nominal")
            assert value == pytest.approx(case["expected"], abs=1e-9), case["name"]


def test_alpha(reference):
    cases = [case for case in reference["krippendorff_alpha"] if case["input"].get("level") != "ratio"]
    assert len(cases) == 11
    for case in cases:
        if TABLE in case["input"]:
            value = agreement.alpha(np.array(case["input"][TABLE], dtype=float))
        else:
            level = case["input"]["level"].replace("interval", "quadratic")
            value, low, high = alpha_among(case["input"]["ratings"], range(1, 6), level)
            assert low < value < high
        assert value == pytest.approx(case["expected"], abs=1e-9), case["name"]


def test_what_is_undefined_is_not_a_number():
    constant, empty = np.array([[0.0, 0], [0, 4]]), np.zeros((2, 2))
    assert agreement.accuracy(constant) == 1
    for statistic in (agreement.kappa, agreement.pi, agreement.alpha):
        assert np.isnan(statistic(constant))
        assert np.isnan(statistic(empty))
    assert np.isnan(agreement.accuracy(empty))
    assert np.isnan(alpha_among([[1, None, 2], [None, 2, None]], [1, 2], "nominal")).all()


def test_the_whole_project_estimate(reference):
    for case in reference["whole_project_estimate"]:
        claimed, audit = (np.pad(case["input"][name], [(0, 0), (0, 1)]).astype(float) for name in ("claimed", "audit"))
        rest = np.array([case["input"]["unlabelled_by_verdict"]], dtype=float)
        counts = estimator.Counts(
            (claimed + audit)[None], audit[None], rest, np.arange(len(claimed)), False, np.zeros(1, int)
        )
        statistics = {name: getattr(agreement, name) for name in ("accuracy", "kappa", "pi", "alpha")}
        found = estimator.estimate(counts, statistics, estimator.these_items)
        labelled = (claimed + audit)[:, :-1]
        found["hybrid_accuracy"] = estimator.final_accuracy(counts, labelled.sum() - labelled.trace(), 0)
        for name, (value, low, high) in found.items():
            expected = case["expected"][name]
            assert value == pytest.approx(expected["point"], abs=1e-9), (case["name"], name)
            limits = pytest.approx([expected["low"], expected["high"]], abs=case["interval_tolerance_at_4000_draws"])
            assert [low, high] == limits, (case["name"], name)


def test_entropy_and_the_weighted_score(reference):
    for case in reference["entropy"]:
        if counts := case["input"].get("win_tie_lose_counts"):
            votes = [Vote(1, 1, "ab", value) for value, n in zip(PAIR.values, counts, strict=True) for _ in range(n)]
        else:
            orders = zip(("ab", "ba"), case["input"].values(), strict=True)
            votes = [
                Vote(1, 1, order, PAIR.values[1 - np.sign(a - b)], None, a, b)
                for order, pairs in orders
                for a, b in pairs
            ]
            assert PAIR.values[pool(PAIR, votes).verdict[0]] == case["verdict"]
        assert pool(PAIR, votes).entropy[0] == pytest.approx(case["expected"], abs=1e-9)
    for case in reference["weighted_score"]:
        chances = dict(zip(map(str, case["input"]["scale"]), case["input"]["weights"], strict=True))
        assert pool(Scale.ordered(1, 5), [Vote(1, 1, "", "3", chances)]).score[0] == pytest.approx(case["expected"])


def test_the_alternative_annotator_test(reference):
    (case,) = reference["alt_test"]
    humans, expected = np.array(case["input"]["humans"]), case["expected"]
    person, item = np.indices(humans.shape).reshape(2, -1)
    judge, epsilon = np.array(case["input"]["judge"]), case["input"]["epsilon"]
    found = alternative_annotator_test(Ratings(item, person, humans.ravel()), judge, 3, ordered=False, epsilon=epsilon)
    assert found.p_values == pytest.approx(expected["p_values"], abs=1e-9)
    assert found.rejected == expected["rejected"]
    assert (found.winning_rate, found.advantage) == pytest.approx(
        (expected["winning_rate"], expected["advantage_probability"])
    )


@given(ratings.filter(lambda pairs: len(set(np.ravel(pairs))) > 1))
def test_the_statistics_match_their_libraries_and_ignore_who_is_who(pairs):
    table, (judge, human) = tabulated(pairs, 5), np.array(pairs).T
    for level, weights in (("nominal", None), ("quadratic", "quadratic")):
        expected = cohen_kappa_score(judge, human, labels=range(5), weights=weights)
        assert agreement.kappa(table, level) == pytest.approx(expected, abs=1e-9)
    for level in ("nominal", "ordinal"):
        expected = krippendorff.alpha([judge, human], value_domain=range(5), level_of_measurement=level)
        for view in (table, table.T, table[::-1, ::-1]):
            assert agreement.alpha(view, level) == pytest.approx(expected, abs=1e-9)


def test_orders_and_judges_weigh_the_same_however_many_votes_they_have():
    lopsided = [Vote(1, 1, "ab", "a")] * 5 + [Vote(1, 1, "ba", "b")]
    assert pool(PAIR, lopsided).shares.tolist() == [[0.5, 0, 0.5]]
    assert pool(PAIR, [*lopsided, Vote(1, 2, "ab", "tie")]).shares.tolist() == [[0.25, 0.5, 0.25]]


def test_an_unparsed_vote_or_an_even_split_is_no_verdict():
    votes = [Vote(1, 1, "", None), Vote(2, 1, "", "pass"), Vote(2, 1, "", "fail"), Vote(3, 1, "", None)]
    pooled = pool(PASS_FAIL, [*votes, Vote(3, 1, "", "fail")])
    assert pooled.verdict.tolist() == [NO_VERDICT, NO_VERDICT, 1]
    assert pooled.entropy == pytest.approx([np.nan, np.log(2), 0], nan_ok=True)


@pytest.mark.parametrize(
    ("scale", "labels", "expected"),
    [
        (PAIR, "a a b", ("a", False)),
        (PAIR, "a tie b", ("tie", True)),
        (PAIR, "b tie", ("b", True)),
        (PASS_FAIL, "pass fail", (None, True)),
        (Scale.ordered(1, 10), "10 9", ("9", True)),
        (Scale.ordered(1, 5), "1 1 3 4 5", ("3", False)),
    ],
)
def test_the_human_label(scale, labels, expected):
    assert consensus(scale, labels.split()) == expected
