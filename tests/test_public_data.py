import json

import pytest
from django.core.management import call_command

from tests import data


@pytest.mark.parametrize("name", data.SETS)
def test_the_report_gives_the_independently_computed_figures(db, capsys, name):
    cases = [
        case for case in json.loads(data.shared("data/expected.json").read_text())["agreement"] if case["set"] == name
    ]
    call_command("import", name, data.shared(f"data/{name}"))
    assert cases
    for case in cases:
        capsys.readouterr()
        call_command("report", name, "--judge", case["judge"], "--json")
        rows = {
            f["name"]: f for f in json.loads(capsys.readouterr().out)["figures"] if f["criterion"] == case["criterion"]
        }
        for figure in case.keys() & {"accuracy", "kappa", "pi", "alpha", "annotator_alpha", "kappa_quadratic"}:
            assert rows[figure]["value"] == pytest.approx(case[figure], abs=5.1e-5), figure
            assert rows[figure]["low"] < case[figure] < rows[figure]["high"]
        assert rows["accuracy"]["n"] == case["n"]
        assert rows["hybrid_accuracy"]["value"] == 1
