"""Labels and batches that arrive after sampling has begun must not bend an estimate."""

from random import Random

import pytest

from annotations import labelling, team
from calibrate import rubrics
from calibrate.audits.comparison import compare
from calibrate.reports import goals
from calibrate.reports.plan import plan
from tests import data
from tests.data import figures, label, load, singles, verdict

OTHER = {"pass": "fail", "fail": "pass"}


def truth(n):
    return "pass" if n % 5 < 3 else "fail"


def judged(numbers, wrong=(), judge="judge"):
    return [verdict(n, OTHER[truth(n)] if n in wrong else truth(n), judge) for n in numbers]


WRONG = set(Random(0).sample(range(500), 130))
ROWS = singles(500) + judged(range(500), WRONG)


def through_the_queue(project, count):
    return [int(key[5:]) for key in data.work(data.annotator(project), count, lambda key: truth(int(key[5:])))]


def headline(project):
    found = figures(project)
    return [(found[name].value, found[name].low, found[name].high) for name in ("accuracy", "kappa")]


def test_an_experts_check_of_the_disagreements_leaves_the_figures_alone(db):
    project = load(ROWS)
    seen, before = through_the_queue(project, 100), headline(project)
    load([label(n, truth(n), "expert") for n in seen if n in WRONG])
    assert headline(project) == before
    assert before[0][1] < 0.74 < before[0][2] < 0.9


@pytest.mark.parametrize("checker", ["expert", "panel-1"])
@pytest.mark.parametrize("declared_late", [False, True])
def test_so_does_a_check_of_an_imported_random_sample(db, checker, declared_late):
    rows = ROWS + [label(n, truth(n)) for n in range(100)]
    if declared_late:
        load(rows)
    before = headline(project := load(rows, labels_random=True))
    mistakes = [n for n in range(100) if n in WRONG]
    load([label(n, OTHER[truth(n)], checker) for n in mistakes])
    load([label(n, truth(n), checker) for n in mistakes])
    assert headline(project) == before


@pytest.mark.parametrize("afresh", [False, True])
def test_the_check_stays_out_of_the_sample_when_the_first_labels_no_longer_count(db, afresh):
    project = load(ROWS)
    checked = [label(n, truth(n), "expert") for n in through_the_queue(project, 100) if n in WRONG]
    load(checked)
    if afresh:
        with rubrics.new_version(project, None, "Reworded.", afresh=True):
            pass
        load(checked)
    else:
        team.set_aside(data.annotator(project), True, None)
    data.work(data.annotator(project, "next"), 80, lambda key: truth(int(key[5:])))
    assert headline(project)[0][0] == pytest.approx(0.74, abs=0.07)


def test_the_order_of_the_sample_and_its_check_does_not_matter(db):
    load(ROWS + [label(n, truth(n), "expert") for n in range(100) if n in WRONG])
    sample = [label(n, truth(n)) for n in range(100)]
    assert headline(load(sample, labels_random=True)) == headline(load(ROWS + sample, "plain", labels_random=True))


def test_skipped_items_that_an_expert_labels_stay_in_the_sample(db):
    project = load(ROWS)
    person, skipped = data.annotator(project), []
    for _ in range(100):
        if (n := int((task := data.take(person)).item.key[5:])) in WRONG:
            labelling.skip(task)
            skipped.append(n)
        else:
            data.answer(task, truth(n))
    load([label(n, truth(n), "expert") for n in skipped])
    assert figures(project)["accuracy"].value == pytest.approx(1 - len(skipped) / 100, abs=0.03)


def test_mistakes_labelled_afterwards_raise_the_final_accuracy_but_not_the_judges(db):
    project = load(ROWS)
    seen, before = through_the_queue(project, 100), figures(project)
    load([label(n, truth(n), "expert") for n in sorted(WRONG - set(seen))[:50]])
    after = figures(project)
    assert after["accuracy"].value == pytest.approx(before["accuracy"].value, abs=0.01)
    assert after["hybrid_accuracy"].value == pytest.approx(before["hybrid_accuracy"].value + 0.1, abs=0.015)
    forecast = plan(project, None, None, None).onward[0].accuracy
    assert forecast.value == pytest.approx(after["hybrid_accuracy"].value, abs=0.03)


def test_a_new_batch_is_forecast_with_the_hard_cases_that_were_labelled_first(db):
    project = load(ROWS + [label(n, truth(n)) for n in sorted(WRONG)[:100]])
    through_the_queue(project, 80)
    found = plan(project, None, None, None)
    alone = found.mixes[0].points[0].accuracy
    assert alone.low < 0.74 < alone.high < 0.85
    assert goals.for_target(found, "90%").afresh.point.labels > 100
    assert found.onward[0].accuracy.value > 0.88


def test_an_unlabelled_batch_leaves_no_plan_and_no_difference(db):
    old, new = range(150), range(150, 600)
    rows = singles(150) + judged(old, old[::20]) + judged(old, old[::3], "other")
    load(rows + [label(n, truth(n)) for n in range(80)], batch="week-1", labels_random=True)
    project = load(singles(450, 150) + judged(new, new[::2]) + judged(new, (), "other"), batch="week-2")
    assert "too few random labels" in plan(project, None, None, None).reason
    assert plan(project, "week-1", None, None).mixes
    difference = compare(project, "judge", "other", "overall").difference
    assert difference.value is None
    assert difference.low < 0.3 < difference.high


def test_a_judge_run_on_one_batch_has_no_gap_against_the_whole_project(db):
    load(singles(100) + judged(range(100)) + [label(n, "pass") for n in range(100)], batch="week-1")
    new = range(100, 200)
    project = load(singles(100, 100) + judged(new, (), "other") + [label(n, truth(n)) for n in new], batch="week-2")
    gap = figures(project, "other")["pass_rate_gap"]
    assert (gap.value, gap.low) == (None, None)
    assert "100 of these 200 items" in gap.reason
    assert figures(project, "other", batch="week-2")["pass_rate_gap"].value == 0


def test_a_judge_run_on_the_labelled_items_has_no_rate_of_its_own(db):
    project = load(ROWS)
    load(judged(through_the_queue(project, 100), (), "other"))
    found = figures(project, "other")
    for name in ("judge_pass_rate", "pass_rate_gap"):
        assert (found[name].value, found[name].low) == (None, None)
        assert "no sample" in found[name].reason
    assert found["pass_rate"].low < 0.6 < found["pass_rate"].high
