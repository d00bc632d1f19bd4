import pytest

from benchmarks import histories


@pytest.mark.parametrize(
    "history",
    [histories.items_trickle_in, histories.twenty_batches_of_ten_labels, histories.eight_of_ten_batches_unlabelled],
)
def test_intervals_hold_when_the_audit_is_spread_thin(history):
    """Over 50 runs, a true rate of 95% gives under 86% once in three hundred times."""
    for name, found in histories.measure(history, 50).items():
        assert found.coverage >= 0.86, name
        assert found.width < 0.25 or history is histories.eight_of_ten_batches_unlabelled
