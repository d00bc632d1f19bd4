import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from calibrate.reports.results import results
from calibrate.stats import ranking
from calibrate.stats.logit import Logit
from tests import data
from tests.routing import made


def standings(found):
    return {standing.model: standing for standing in found.standings}


def test_with_every_item_labelled_a_win_rate_is_peoples_own_and_the_judges_stands_beside_it(db):
    rows, truth = made.rows(400)
    found = results(data.load([*rows, *made.labels(truth)]), None, None, None)
    items = [row for row in rows if "prompt" in row]
    for model, standing in standings(found).items():
        won = [i[f"model_{truth[i['id']]}"] == model for i in items if model in (i["model_a"], i["model_b"])]
        assert (standing.people.value, standing.people.n) == (pytest.approx(np.mean(won)), len(won))
        assert standing.gap.value == pytest.approx(standing.judge.value - standing.people.value)
        assert standing.rating.low < standing.rating.value < standing.rating.high
    assert list(standings(found)) == ["strong", "middling", "weak"]
    assert [duel.winner for duel in found.duels] == ["strong", "strong", "middling"]
    assert found.rank_agreement.value == 1
    assert [part.name for part in found.categories] == ["x", "y"]


def test_a_lenient_judge_ranks_well_and_scores_badly(db):
    rows = []
    for n, item in enumerate(data.singles(300)):
        score = 1 + n % 3 + n // 3 % 2
        rows += [item | {"model": f"m{n % 3}"}, data.verdict(n, score + 1), data.label(n, score)]
    found = results(data.load(rows), None, None, None)
    assert (found.rank_agreement.value, found.score_error.value) == (1, 1)
    best = found.standings[0]
    assert (best.model, best.people.value, best.judge.value) == ("m2", 3.5, 4.5)


def test_labels_on_hard_items_alone_give_no_estimate(db):
    rows, truth = made.rows(300)
    found = results(data.load([*rows, *made.labels(dict(list(truth.items())[:150]))]), None, None, None)
    assert all(s.people.value is s.people.low is s.rating is None and s.judge.value for s in found.standings)
    assert not found.duels


def test_an_unparsed_verdict_is_no_pass_for_the_judge_and_its_label_still_counts(db):
    verdicts = [data.verdict(n, "pass" if n < 30 else None) for n in range(40)]
    labels = [data.label(n, "pass" if n < 30 else "fail") for n in range(40)]
    (standing,) = results(data.load([*data.singles(40), *verdicts, *labels]), None, None, None).standings
    assert (standing.judge.value, standing.judge.n, standing.people.value, standing.people.n) == (1, 30, 0.75, 40)
    assert standing.judge.low < 0.95


def test_items_that_all_share_one_prompt_still_get_an_interval(db):
    rows = [item | {"prompt": "Rate this."} for item in data.singles(100)]
    rows += [data.verdict(n, "pass") for n in range(100)] + [
        data.label(n, "pass" if n % 2 else "fail") for n in range(100)
    ]
    found = data.figures(data.load(rows))
    for name in ("accuracy", "pass_rate"):
        assert found[name].high - found[name].low == pytest.approx(0.196, abs=0.02)


def test_models_that_never_meet_are_not_ranked_and_batches_come_newest_first(db):
    for batch, start, models in (("old", 0, "pq"), ("new", 40, "rs")):
        items = [item | {"model_a": models[0], "model_b": models[1]} for item in data.pairs(40, start)]
        said = [make(n, "a") for n in range(start, start + 40) for make in (data.verdict, data.label)]
        project = data.load([*items, *said], batch=batch)
    found = results(project, None, None, None)
    assert not found.duels
    assert "no ranking" in found.notes[0]
    assert [part.name for part in found.batches] == ["new", "old"]
    assert [duel.winner for duel in results(project, "new", None, None).duels] == ["r"]


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_strengths_agree_with_a_logistic_regression_on_the_games(seed, size):
    random = np.random.default_rng(seed)
    a = random.integers(size, size=200)
    b = (a + random.integers(1, size, 200)) % size
    x = np.eye(size)[a] - np.eye(size)[b]
    won = random.random(200) < ranking.beats(x @ random.normal(size=size))
    games = np.abs(x).T @ np.abs(x) * (1 - np.eye(size))
    rates = (np.bincount(a, won, size) + np.bincount(b, ~won, size)) / games.sum(axis=1)
    expected = LogisticRegression(C=10, fit_intercept=False, tol=1e-9, max_iter=999).fit(x, won).coef_[0]
    assert ranking.strengths(games, rates) == pytest.approx(expected, abs=1e-3)

    logit = Logit(np.tile([0.0, 1], (size, 1)), np.zeros(size), np.full(size, np.sqrt(10)))
    assert logit.fit(x, won.astype(int))[0] == pytest.approx(expected, abs=0.02)
