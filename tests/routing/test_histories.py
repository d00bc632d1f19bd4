import pytest

from annotations import queue
from annotations.models import Item
from benchmarks import histories
from tests import data
from tests.routing import made


@pytest.mark.parametrize(
    "history",
    [histories.items_trickle_in, histories.twenty_batches_of_ten_labels, histories.eight_of_ten_batches_unlabelled],
)
def test_intervals_hold_when_the_audit_is_spread_thin(history):
    """Over 50 runs, a true rate of 95% gives under 86% once in three hundred times."""
    for name, found in histories.measure(history, 50).items():
        assert found.coverage >= 0.86, name
        assert found.width < 0.25 or history is histories.eight_of_ten_batches_unlabelled


def test_an_erased_item_that_awaited_its_label_holds_up_no_other(db):
    rows, truth = made.rows(200)
    project = data.load(rows)
    held = [task.item_id for task in queue.deal(data.annotator(project, "absent"), 2).tasks]
    made.work(project, 80, truth, every=80)
    assert data.figures(project)["accuracy"].n == 0
    Item.objects.filter(pk__in=held).update(purged=1, priority=None, wanted=0)
    assert data.figures(project)["accuracy"].n >= 75


def test_a_new_batch_withholds_the_projects_point_estimates_until_it_has_been_audited(db, signed_in):
    rows, truth = made.rows(600)
    made.work(project := data.load(rows[:900], batch="week-1"), 100, truth, every=100)
    data.load(rows[900:], batch="week-2")
    found = data.figures(project)
    for name in ("accuracy", "hybrid_accuracy", "win_rate"):
        assert found[name].value is None or found[name].category
    assert "300 items came in imports" in found["accuracy"].reason
    assert found["accuracy"].low < 0.5
    assert data.figures(project, batch="week-1")["accuracy"].value
    assert "batch=week-1" in signed_in(project).get("/p/p/results").context["answered"]
    made.work(project, 30, truth, every=30)
    assert data.figures(project)["accuracy"].value
