import json

import numpy as np
import pytest
from scipy import stats

from calibrate.audits.card import card
from calibrate.audits.figures import Biases
from calibrate.reports.agreement import Reading
from calibrate.reports.frames import Frame
from judges import roster
from tests import data
from tests.audits.judged import public, rows_of


def bias_figures(project, judge, criterion="overall"):
    frame = Frame(project)
    reading = Reading(frame, next(c for c in frame.criteria if c.name == criterion), *roster.named(project, [judge]))
    return {figure.name: figure for figure in Biases(frame).figures(reading)}


@pytest.mark.parametrize("name", ["vicuna80_prd", "llmbar", "nq301", "llm_rubric"])
def test_biases_equal_the_independently_computed_figures(db, name):
    expected = json.loads(data.shared("data/expected.json").read_text())
    cases = expected["agreement"] + [c | {"self_preference_lift": c["value"]} for c in expected["self_preference_lift"]]
    project, checked = public(name), 0
    for case in (case for case in cases if case["set"] == name):
        found = bias_figures(project, case["judge"], case.get("criterion", "overall"))
        for figure in case.keys() & {"conflict_rate", "leniency", "spearman", "self_preference_lift"}:
            assert found[figure].value == pytest.approx(case[figure], abs=5.1e-5), figure
            assert found[figure].low < case[figure] < found[figure].high
            checked += 1
    assert checked


def test_printed_and_weighted_scores_correlate_as_published(db):
    found = rows_of(card(public("llm_rubric"), "gpt-3.5-turbo-16k", "Q0"))
    assert found["pearson"].value == pytest.approx(0.1773, abs=5e-5)
    assert found["pearson_printed"].value == pytest.approx(0.087664, abs=1e-6)
    assert found["spearman_printed"].value == pytest.approx(0.038656, abs=1e-6)

    def on_q0(file):
        rows = data.read_jsonl(data.shared(f"data/llm_rubric/{file}.jsonl"))
        return {row["item_id"]: row for row in rows if row["criterion"] == "Q0"}

    verdicts, labels = on_q0("verdicts"), on_q0("labels")
    chances = [verdicts[key]["probabilities"] for key in labels]
    weighted = [np.average(list(map(int, p)), weights=list(p.values())) for p in chances]
    tau = stats.kendalltau(weighted, [row["label"] for row in labels.values()]).statistic
    assert found["kendall"].value == pytest.approx(tau, abs=1e-6)
