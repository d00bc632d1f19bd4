from random import Random

import pytest

from annotations import labelling
from calibrate import intakes
from calibrate.configuration import configure
from calibrate.files import history
from calibrate.reports import columns, costs, frames, snapshots
from calibrate.reports.project import report
from judges.models import Judge, Verdict
from tests import data
from tests.data import annotator, both_orders, figures, label, load, pairs, singles, verdict, work


def test_labels_on_routed_items_alone_give_no_headline(db):
    project = load(pairs(200) + both_orders(200, conflicted=range(60)))
    configure(project, {"audit_share": "0"})
    work(annotator(project), 50)
    found = figures(project)
    assert (found["accuracy"].value, found["accuracy"].low) == (None, None)
    assert "randomly chosen" in found["accuracy"].reason
    assert (found["labelled_accuracy"].value, found["labelled_accuracy"].n) == (0, 50)


def test_the_interval_comes_before_the_point_and_the_point_corrects_for_routing(db):
    project = load(pairs(1000) + both_orders(1000, conflicted=range(200)))
    configure(project, {"strategy": "entropy"})
    person = annotator(project)
    work(person, 30)
    early = figures(project)["accuracy"]
    assert early.value is None
    assert early.low < 0.8 < early.high
    work(person, 70)
    found = figures(project)
    # The judge is wrong exactly where its orders conflict, and half of the labels went there.
    assert found["accuracy"].value == pytest.approx(0.8, abs=0.01)
    assert found["hybrid_accuracy"].value == pytest.approx(0.8 + found["cost_per_point"].n / 1000, abs=0.01)


def test_imported_labels_speak_for_the_rest_only_if_declared_random(db):
    rows = pairs(300) + both_orders(300) + [label(n, "a" if n % 4 else "b") for n in range(100)]
    assert figures(load(rows))["accuracy"].value is None
    assert figures(load(rows, labels_random=True))["accuracy"].value == 0.75


def test_a_judge_run_only_on_the_labelled_items_gets_no_headline_from_them_alone(db):
    project = load(pairs(400) + both_orders(400, conflicted=range(100)))
    keys = work(annotator(project), 120)
    load([verdict(int(key[5:]), "tie" if int(key[5:]) < 100 else "a", "second") for key in keys])
    found = figures(project, "second")["accuracy"]
    assert found.value is None or found.value == pytest.approx(0.75, abs=0.05)


def test_undefined_figures_say_why(db):
    found = figures(load(singles(9) + [verdict(n, "pass") for n in range(9)] + [label(n, "pass") for n in range(9)]))
    assert found["accuracy"].value == 1
    assert found["accuracy"].low < 0.8
    for name, why in [
        ("kappa", "same value"),
        ("alpha", "same value"),
        ("fail_recall", "not failed any"),
        ("annotator_alpha", "no overlap"),
        ("human_cost", "set a price"),
        ("judge_cost", "cost_usd"),
    ]:
        assert (found[name].value, found[name].low) == (None, None)
        assert why in found[name].reason


def test_systematic_disagreement_is_negative_and_failures_caught_are_counted(db):
    said = [("pass", "fail")] * 6 + [("fail", "pass")] * 10 + [("fail", "fail")] * 2
    rows = [row for n, (judge, human) in enumerate(said) for row in (verdict(n, judge), label(n, human))]
    found = figures(load(singles(18) + rows))
    assert found["kappa"].value < -0.7
    assert (found["fail_recall"].value, found["fail_recall"].n) == (0.25, 8)


def test_an_item_with_no_verdict_is_left_out_and_is_wrong_until_labelled(db):
    rows = [verdict(n, "pass" if n < 98 else None) for n in range(100)] + [label(n, "pass") for n in range(99)]
    found = figures(load(singles(100) + rows))
    assert (found["accuracy"].value, found["accuracy"].n, found["no_verdict"].value) == (1, 98, 2)
    assert found["hybrid_accuracy"].value == 0.99


def test_skipped_items_widen_the_interval_and_do_not_stall_the_estimate(db):
    project = load(pairs(300) + both_orders(300))
    person = annotator(project)
    for _ in range(10):
        labelling.skip(data.take(person))
    work(person, 40)
    found = figures(project)
    assert (found["accuracy"].value, found["unsettled"].value) == (1, 10)
    assert found["accuracy"].low < 0.72


def test_costs_follow_time_or_price(db):
    rows = [verdict(n, "pass", cost_usd=0.01) for n in range(10)]
    rows += [label(n, "fail" if n < 2 else "pass", seconds=36 if n else None) for n in range(10)]
    project = load(singles(10) + rows)
    configure(project, {"hourly_rate": "$20"})
    found = figures(project)
    assert [found[name].value for name in ("human_cost", "judge_cost", "cost_per_point")] == [2, 0.1, 0.1]
    configure(project, {"price_per_label": "0.5"})
    assert figures(project)["human_cost"].value == 5


def test_batches_can_be_read_apart(db):
    for batch, human in (("one", "a"), ("two", "b")):
        project = load(pairs(5) + both_orders(5) + [label(n, human) for n in range(5)], batch=batch)
    assert [figures(project, batch=batch)["accuracy"].value for batch in ("one", "two", None)] == [1, 0, 0.5]


def test_a_panel_pools_its_members(db):
    votes = {"x": "aab", "y": "abb", "z": "aaa"}
    rows = [verdict(n, value, judge) for judge, said in votes.items() for n, value in enumerate(said)]
    project = load(pairs(3) + rows + [label(n, value) for n, value in enumerate("aab")])
    configure(project, {}, ["z", "y", "x"])
    assert figures(project, "x + y + z")["accuracy"].value == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_changes_no_figure(db, seed):
    random = Random(seed)
    rows = pairs(40) + [verdict(n, random.choice(["a", "b", "tie"])) for n in range(40)]
    rows += [label(n, random.choice(["a", "b", "tie"]), who) for n in range(40) for who in "xy"]
    assert report(load(rows, "one")) == report(load(random.sample(rows, len(rows)), "two"))


def test_a_large_project_shows_its_last_report_while_the_next_is_built(db, monkeypatch):
    project = load(pairs(5) + both_orders(5))
    first = snapshots.get(report, project, batch="")
    monkeypatch.setattr(snapshots, "INLINE_ITEMS", 0)
    work(annotator(project), 1)
    project.refresh_from_db()
    assert snapshots.get(report, project, batch="") == (first.report, True)
    data.run_jobs()
    assert snapshots.get(report, project, batch="") == (report(project), False)


def test_a_judge_that_passes_everything_still_has_intervals(db):
    rows = [verdict(n, "pass") for n in range(40)] + [label(n, "pass" if n % 4 else "fail") for n in range(40)]
    found = figures(load(singles(40) + rows))
    assert found["pass_recall"].low < found["pass_recall"].value == 1
    assert found["kappa"].low < found["kappa"].value == 0 < found["kappa"].high


def test_kept_columns_follow_every_change_to_items_verdicts_and_labels(db, monkeypatch):
    def check():
        project.refresh_from_db()
        afresh = report(project)
        with monkeypatch.context() as large:
            large.setattr(frames, "KEPT_FROM", 0)
            assert report(project) == afresh
            large.setattr(columns.zstd, "compress", None)  # Nothing is built a second time.
            assert report(project) == afresh
        return afresh

    project = load(pairs(40) + both_orders(30, conflicted=range(9)))
    changes = [
        lambda: work(annotator(project), 15),
        lambda: load([verdict(n, "b", order="ab", sample=1, cost_usd=0.1) for n in range(30)]),
        lambda: load(pairs(5, 40)),
        lambda: load([*pairs(5, 45), verdict(46, "b")], batch="later"),
        lambda: history.undo(project, project.intakes.order_by("pk")[1].pk, None),
    ]
    last = check()
    for change in changes:
        change()
        assert last != (last := check())


def test_a_report_made_during_an_undo_keeps_no_cost_of_the_items_that_are_going(db, monkeypatch):
    def cost():
        return costs.judge_costs(frames.Frame(project), [judge])[judge.pk].value

    def discard(*given):
        during.append(cost())
        remove(*given)

    load([*pairs(2), *(verdict(n, "a", cost_usd=1) for n in range(2))])
    project = load([*pairs(1, 2), verdict(2, "a", cost_usd=5)])
    Verdict.stored.update(intake=None)  # As if a judge run had given them.
    judge, during, remove = Judge.objects.get(), [], intakes.discard
    monkeypatch.setattr(frames, "KEPT_FROM", 0)
    monkeypatch.setattr(intakes, "discard", discard)
    assert cost() == 7
    history.undo(project, project.imported.id)
    assert (during, cost()) == ([2], 2)
