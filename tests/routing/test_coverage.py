"""Seeded replays of the public sets. `python -m benchmarks.coverage` runs many more."""

import json

import numpy as np
import pytest
from django.core.management import call_command

from benchmarks import coverage, public
from tests import data

RUNS = 60


@pytest.mark.parametrize("name", data.SETS)
def test_intervals_cover_the_full_data_figures_at_a_fifth_labelled(db, name):
    expected = json.loads(data.shared("data/expected.json").read_text())["agreement"]
    call_command("import", name, data.shared(f"data/{name}"))
    first = next(case for case in expected if case["set"] == name)
    case = public.case(name, [first["judge"]], first["criterion"])
    for strategy in ("entropy", "learned"):
        found = coverage.agreement_intervals(case, coverage.replays(case, strategy, RUNS))
        for figure in ("accuracy", "kappa"):
            assert found[figure].truth == pytest.approx(first[figure], abs=1e-4)
            # At a true rate of 95%, fewer runs than this would cover one time in a hundred.
            assert found[figure].coverage >= 0.95 - 2.4 * np.sqrt(0.95 * 0.05 / RUNS), (strategy, figure)
        if (name, strategy) == ("vicuna80_prd", "entropy"):
            assert found["accuracy"].width <= 0.20
