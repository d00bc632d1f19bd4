import numpy as np
import pytest

from annotations.errors import InputError
from annotations.projects import find_criterion
from calibrate import configuration
from calibrate.reports import goals
from calibrate.reports.plan import plan
from calibrate.routing import corrections
from calibrate.routing.choices import active_judge
from tests import data
from tests.routing import made


def two_judges(dear_cost):
    """Both are about as good."""
    dear, truth = made.rows(600, judge="dear", cost_usd=dear_cost)
    cheap = [row | {"judge": "cheap", "cost_usd": 0.001} for row in dear if "judge" in row]
    project = data.load([*dear, *cheap])
    configuration.configure(project, {"price_per_label": "1"}, ["dear"])
    return project, truth


def test_the_forecasts_hold_when_labelling_goes_on(db):
    project, truth = two_judges(0.1)
    labelled = made.work(project, 120, truth, every=30)
    before = plan(project, None, None, None)
    point = goals.for_budget(before, "$120").onward
    width, labels = next((width, labels) for width, labels in before.widths if labels and labels > 20)
    assert point.cost == point.labels == 120

    labelled += made.work(project, 120, truth, every=30)
    case, keys = made.case_of(project, truth)
    ids = project.batches.get().items.order_by("pk").values_list("pk", flat=True)
    predicted = corrections.applied(find_criterion(project, None), active_judge(project))
    final = [predicted.get(pk, case.scale.values[said]) for pk, said in zip(ids, case.said.verdict, strict=True)]
    result = np.mean([key in labelled or truth[key] == value for key, value in zip(keys, final, strict=True)])
    assert point.accuracy.low < result < point.accuracy.high
    assert point.accuracy.high - point.accuracy.low < 0.12

    made.work(project, max(0, labels - 120), truth, every=10)
    reached = data.figures(project, judge="dear")["accuracy"]
    assert reached.high - reached.low < width * 1.15


@pytest.mark.parametrize("dear_cost", [0.1, None])
def test_the_cheapest_mix_takes_the_cheap_judge_and_an_unknown_cost_is_not_free(db, dear_cost):
    project, truth = two_judges(dear_cost)
    made.work(project, 100, truth, every=50)
    found = plan(project, None, None, None)
    assert {"dear", "cheap", "cheap, one verdict an item", "dear + cheap"} <= {mix.name for mix in found.mixes}
    choice = goals.for_target(found, "95%").afresh
    assert choice.mix.startswith("cheap")
    assert choice.point.cost == pytest.approx(choice.point.labels + (0.6 if "one" in choice.mix else 1.2))
    frontier = found.frontier()
    assert (frontier[-1].point.accuracy.value, frontier[0].point.labels) == (1, 0)
    assert (
        np.diff([c.point.cost for c in frontier]).min() >= 0 < np.diff([c.point.accuracy.value for c in frontier]).min()
    )
    assert goals.for_budget(found, "$0.10").afresh is None
    assert goals.for_target(found, "100").afresh.point.accuracy.value == 1
    for bad in ("lots", "0", "-3", "101%", "nan", "inf"):
        with pytest.raises(InputError, match="not an accuracy"):
            goals.for_target(found, bad)


def test_labels_stop_paying_at_once_on_a_judge_that_makes_no_mistakes(db):
    rows, truth = made.rows(500, bias=0, noise=0)
    made.work(project := data.load(rows), 100, truth, every=50)
    assert "have stopped paying" in goals.stopping(plan(project, None, None, None))
