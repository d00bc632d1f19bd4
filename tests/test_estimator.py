"""Each rule of the estimate, on a case small enough to work by hand."""

import numpy as np
import pytest

from calibrate.stats import agreement, estimator, joint, resampling
from calibrate.stats.estimator import MISSING
from calibrate.stats.sample import History, Sample, select


def history(u, answered, **given):
    fields = dict.fromkeys(("batch", "intake", "turn", "claim", "random"), [0] * len(u))
    fields |= {"question": range(len(u)), "chosen": [False] * len(u), "u": u, "answered": np.array(answered) > 0}
    return History(**{name: np.array(values) for name, values in (fields | given).items()})


def roles(sample):
    return "".join(np.select([sample.claimed, sample.audited], ["c", "a"], "-"))


def sample_of(text, stratum=None, group=None):
    """From a letter an item: c for claimed, a for audited."""
    role, never = np.array(list(text)), np.full(len(text), -1)
    group = np.arange(len(text)) % resampling.MAX_GROUPS if group is None else group
    return Sample(np.array(stratum or [0] * len(text)), group, role == "c", role == "a", never, never)


def accuracy(sample, human, verdict=None):
    counts = estimator.tally(sample, np.array(verdict or [0] * len(human)), np.array(human), 2, False)
    return estimator.estimate(counts, {"": agreement.accuracy})[""]


def test_an_audited_item_that_the_walk_passes_is_claimed_whichever_stream_served_it():
    found = select(history([0.1, 0.2, 0.5, 0.9], [1, 1, 0, 1], turn=[1, 2, 0, 3], claim=[3, 0, 0, 3]))
    assert roles(found) == "ca-c"
    assert found.peak_audit == 2


def test_both_orders_are_cut_at_the_first_item_that_awaits_its_label():
    assert roles(select(history([0.1, 0.2, 0.3], [1, 0, 1], turn=[1, 2, 3]))) == "a--"
    assert roles(select(history([0.1, 0.5, 0.6, 0.7], [0, 1, 0, 1], turn=[0, 1, 2, 3], claim=[0, 1, 2, 3]))) == "-c--"


def test_imported_labels_speak_for_others_only_if_declared_random():
    found = history([0.1, 0.2, 0.7, 0.8], [1, 0, 1, 1], chosen=[True, False, True, False], random=[0, 0, 0, 1])
    assert roles(select(found)) == "c-ca"


def test_a_later_import_is_a_stratum_until_the_audit_has_caught_up():
    u, intake = [0.1, 0.5, 0.2, 0.6], [1, 1, 2, 2]
    assert len(set(select(history(u, [1, 0, 0, 0], intake=intake)).stratum)) == 2
    assert len(set(select(history(u, [1, 0, 1, 0], intake=intake)).stratum)) == 1


def test_claimed_items_stand_for_themselves_and_audited_ones_for_the_rest():
    found = accuracy(sample_of("c" * 10 + "a" * 10 + "-" * 80), [1] * 10 + [0] * 9 + [1] + [MISSING] * 80)
    assert found.value == pytest.approx((9 + 0.9 * 80) / 100)


def test_in_thin_strata_an_item_weighs_as_many_as_it_stands_for():
    sample = sample_of("a" * 5 + "-" * 5 + "a" * 5 + "-" * 85, [0] * 10 + [1] * 90)
    human = [1] * 5 + [MISSING] * 5 + [0] * 5 + [MISSING] * 85
    assert accuracy(sample, human).value == pytest.approx(0.9)
    _, _, weights = estimator.rows_of(sample, np.zeros(100, int), 2)
    assert weights.sum() == pytest.approx(90**2 / (5 * 1 + 5 * 17**2))
    routed = joint.Routed(sample, np.zeros(100, int), np.array(human), 2, False)
    assert routed.point(np.zeros(100, int), 1)[0] == pytest.approx([90, 10, 0])


def test_the_items_of_a_question_move_together():
    human = [n // 20 % 2 for n in range(200)]
    apart, together = (accuracy(sample_of("c" * 200, group=np.arange(200) // size), human) for size in (1, 20))
    assert apart.high - apart.low == pytest.approx(2 * 1.96 * 0.5 / 200**0.5, rel=0.05)
    assert together.high - together.low > 0.5


def test_a_sample_with_no_error_still_has_an_interval():
    assert accuracy(sample_of("c" * 50), [0, 1] * 25, [0, 1] * 25) == pytest.approx((1, 0.92, 1), abs=0.01)


def test_unsettled_items_widen_the_interval_both_ways():
    found = accuracy(sample_of("c" * 200), [0, 1, MISSING, MISSING] * 50)
    reach = 1.96 * (0.25 * 0.75 / 200) ** 0.5
    assert found == pytest.approx((0.5, 0.25 - reach, 0.75 + reach), abs=0.01)


def test_slices_share_their_question_weights_and_not_their_phantoms():
    counts = estimator.tally(sample_of("c" * 40), np.arange(40) % 2, np.arange(40) % 2, 2, False)
    first, second = (next(estimator.new_items(counts, stream)) for stream in (1, 2))
    assert np.corrcoef(first.sum((1, 2)), second.sum((1, 2)))[0, 1] > 0.9
    assert abs(np.corrcoef(first[:, 0, 1], second[:, 0, 1])[0, 1]) < 0.1


def test_a_lone_verdict_leaves_room_for_another_in_both_kinds_of_table():
    sample, verdict, human = sample_of("c" * 40), np.zeros(40, int), np.arange(40) % 2
    plain = next(estimator.new_items(estimator.tally(sample, verdict, human, 2, False)))
    profiled = joint.Routed(sample, verdict, human, 2, False).tables(verdict, 2).opened().draws
    for tables in (plain, profiled):
        assert tables[:, 1].mean(axis=0) == pytest.approx([0.5, 0.5, 0], abs=0.06)


def test_the_limits_are_the_percentiles_of_the_defined_draws():
    draws = np.random.default_rng(0).normal(size=999)
    assert resampling.limits(0, np.r_[draws, np.nan], draws) == pytest.approx(np.quantile(draws, [0.025, 0.975]))
    assert resampling.limits(9, draws, draws)[1] == 9
