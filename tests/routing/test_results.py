import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from calibrate.reports.project import report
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


def contest(games):
    """From (model a, model b, verdict, label, how many). The labels are declared a random sample."""
    rows, made_so_far = [], 0
    for a, b, verdict, label, count in games:
        for n in range(made_so_far, made_so_far := made_so_far + count):
            rows += [data.pairs(1, n)[0] | {"model_a": a, "model_b": b}, data.verdict(n, verdict)]
            rows += [data.label(n, label)] * bool(label)
    return data.load(rows, labels_random=True)


def test_a_rare_model_does_not_hold_up_peoples_ranking_of_the_rest(db, signed_in):
    project = contest([("p", "q", "a", "b", 100), ("p", "q", "a", None, 20), ("rare", "p", "b", None, 3)])
    found = results(project, None, None, None)
    assert list(standings(found)) == ["q", "p", "rare"]
    assert [(duel.first, duel.second, duel.winner) for duel in found.duels] == [("q", "p", "q")]
    assert "No: q is better." in signed_in(project).get("/p/p/results?a=p&b=q").text


def test_the_judges_favourite_is_not_said_to_lead_when_people_clearly_prefer_another(db, signed_in):
    rows = []
    for n, item in enumerate(data.singles(123)):
        model = "rare" if n >= 120 else "pq"[n % 2]
        rows += [item | {"model": model}, data.verdict(n, "pass" if model == "p" else "fail")]
        rows += [data.label(n, "pass" if model == "q" else "fail")] * (n < 100)
    project = data.load(rows, labels_random=True)
    assert list(standings(results(project, None, None, None))) == ["q", "p", "rare"]
    assert "too close to call" not in signed_in(project).get("/p/p/results").text.lower()


def test_wins_over_models_that_are_not_shown_do_not_count_as_wins_over_those_that_are(db, monkeypatch):
    monkeypatch.setattr("calibrate.reports.results.MAX_MODELS", 2)
    games = [("p", "q", "a", "a", 50), ("p", "q", "b", "b", 50), ("p", "weak", "a", "a", 90)]
    (duel,) = results(contest(games), None, None, None).duels
    assert (duel.figure.value, duel.winner) == (pytest.approx(0.5), None)


def test_a_comparison_counts_each_labelled_item_once(db):
    games = [("p", "q", "a", "a", 40), ("q", "r", "a", "a", 40), ("r", "p", "b", "b", 40)]
    assert [duel.figure.n for duel in results(contest(games), None, None, None).duels] == [120] * 3


def test_a_model_that_only_meets_itself_gives_the_win_rate_of_response_a(db):
    (standing,) = results(contest([("p", "p", "a", "a", 30), ("p", "p", "a", "b", 10)]), None, None, None).standings
    assert (standing.model, standing.people.value, standing.judge.value) == (None, 0.75, 1)


def test_items_that_are_in_no_models_figure_are_counted(db):
    found = results(contest([("p", "q", "a", "a", 30), ("p", "p", "a", "b", 10)]), None, None, None)
    assert found.notes == ["These figures leave out the items that name no model, or the same one twice: 10 of 40."]


def test_people_rank_the_models_before_there_is_a_judge(db, signed_in):
    project = data.load([*data.pairs(40), *(data.label(n, "b" if n % 4 else "a") for n in range(40))])
    rates = {(f.judge, f.model): f.value for f in report(project).figures if "win_rate" in f.name}
    assert rates == {(None, "model-apple"): 0.25, (None, "model-banana"): 0.75}
    assert "<strong>model-banana</strong> is best" in signed_in(project).get("/p/p/results").text


def test_no_two_rows_of_a_report_have_the_same_keys(db):
    rows, truth = made.rows(100)
    other = [row | {"judge": "other"} for row in rows if "judge" in row]
    found = report(data.load([*rows, *other, *made.labels(truth)])).figures
    assert len({(f.name, f.judge, f.criterion, f.model, f.category) for f in found}) == len(found)
