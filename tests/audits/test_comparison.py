import json
from collections import defaultdict

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from benchmarks import comparisons, histories
from calibrate.audits.comparison import compare
from tests import data
from tests.audits.judged import command, public


def test_llmbar_gives_the_independently_computed_difference(db, capsys, api, signed_in):
    project, old, new = public("llmbar"), "GPT-4/Vanilla", "GPT-4/Metrics_Reference"
    votes = defaultdict(list)
    for row in data.read_jsonl(data.shared("data/llmbar/verdicts.jsonl")):
        if row["verdict"]:
            votes[row["judge"], row["item_id"]].append({"a": 1, "tie": 0, "b": -1}[row["verdict"]])
    labels = data.read_jsonl(data.shared("data/llmbar/labels.jsonl"))
    truth = np.array([{"a": 1, "b": -1}[row["label"]] for row in labels])
    first, second = (np.sign([sum(votes[judge, row["item_id"]]) for row in labels]) for judge in (old, new))
    gain = (second == truth) * 1.0 - (first == truth)

    found = compare(project, old, new, "overall")
    assert found.difference.value == pytest.approx(gain.mean()) and found.difference.n == 419
    assert found.difference.high - found.difference.low == pytest.approx(2 * 1.96 * gain.std() / 419**0.5, rel=0.2)
    assert (found.fixed.count, found.broken.count) == ((gain > 0).sum(), (gain < 0).sum())
    kappas = [cohen_kappa_score(verdicts, truth) for verdicts in (first, second)]
    assert found.rows[1].difference.value == pytest.approx(kappas[1] - kappas[0])

    same = compare(project, old, old, "overall")
    assert [(r.difference.value, r.difference.low, r.difference.high) for r in same.rows] == [(0, 0, 0)] * 2
    assert (same.outcome, same.fixed.count, same.broken.count) == ("no clear difference", 0, 0)

    asked = {"judge": old, "other": new}
    printed = json.loads(command(capsys, "compare", "llmbar", "--judge", old, "--with", new, "--json"))
    assert printed == api(project).get("/api/v1/projects/llmbar/comparison", asked).json()
    assert found.difference.text in signed_in(project).get("/p/llmbar/compare", {"judge": old, "with": new}).text


@pytest.mark.parametrize("history", [histories.one_import, histories.twenty_batches_of_ten_labels])
def test_the_interval_covers_when_the_rival_judged_the_labelled_items_alone(history):
    for covered in comparisons.simulated(history, 80):
        assert covered.coverage >= 0.88 and covered.width < 0.45  # 95% less three standard errors.


def test_a_rival_is_not_flattered_by_the_hard_items_that_were_routed(db):
    """It mends the conflicted tenth and breaks a fifth of the rest, so it wins on the labelled items alone."""
    project = data.load(data.pairs(1000) + data.both_orders(1000, range(0, 1000, 10)))
    labelled = [int(key[5:]) for key in data.work(data.annotator(project), 200)]
    data.load([data.verdict(n, "b" if n % 10 in (1, 2) else "a", "rival", order="ab") for n in labelled])
    found, turned = compare(project, "judge", "rival", "overall"), compare(project, "rival", "judge", "overall")
    assert found.fixed.count > 3 * found.broken.count
    assert found.difference.low < -0.1 < found.difference.high < 0.03 and found.outcome != "better"
    assert "no sample" in data.figures(project, "rival")["conflict_rate"].reason
    assert (turned.difference.value, turned.difference.low) == (-found.difference.value, -found.difference.high)


def test_a_rival_cannot_win_by_not_answering_or_by_judging_a_few(db):
    rows = data.singles(100) + [data.label(n, "pass") for n in range(100)]
    rows += [data.verdict(n, "fail" if n < 20 else "pass") for n in range(100)]
    rows += [data.verdict(n, "pass" if n < 50 else None, "mute") for n in range(100)]
    project = data.load(rows + [data.verdict(n, "pass", "brief") for n in range(40)])
    mute = compare(project, "judge", "mute", "overall")
    assert mute.difference.low > 0 and (mute.lost, mute.outcome) == (50, "no clear difference")
    assert "judged only 40 of the 100" in compare(project, "judge", "brief", "overall").difference.reason


def test_a_long_scale_compares_accuracy(db):
    rows = data.singles(60) + [row for n in range(60) for row in (data.label(n, n), data.verdict(n, n + n % 2))]
    project = data.load(rows + [data.verdict(n, n + 2 * (n < 6), "rival") for n in range(60)])
    (row,) = compare(project, "judge", "rival", "overall").rows
    assert (row.judge.value, row.other.value, row.difference.value) == (0.5, 0.9, 0.4)


def test_a_judge_with_one_verdict_has_a_kappa_that_is_not_certain(db):
    rows = data.singles(60) + [data.label(n, "pass" if n % 3 else "fail") for n in range(60)]
    rows += [data.verdict(n, "pass", judge) for n in range(60) for judge in ("judge", "twin")]
    project = data.load(rows + [data.verdict(n, "pass" if n % 6 else "fail", "rival") for n in range(60)])
    for kappa in (
        compare(project, "judge", "rival", "overall").rows[1].judge,
        compare(project, "rival", "judge", "overall").rows[1].other,
    ):
        assert kappa.low < -0.02 and kappa.value == 0 and kappa.high > 0.02
    for row in compare(project, "judge", "twin", "overall").rows:
        assert row.difference.low < row.difference.value == 0 < row.difference.high
