import json

import pytest
from django.core.management import CommandError

from benchmarks.biased_judges import Bias, Simulation
from calibrate.audits import splice
from calibrate.audits.drift import drift
from judges import versions
from tests import data
from tests.audits.judged import command, do_jobs
from tests.judging import fixtures, servers


def test_a_changed_batch_is_noticed_and_a_steady_one_is_not(db, signed_in, api, capsys):
    for week in range(2):
        project = data.load(Simulation("pair", Bias(), week).rows(400 * week), batch=f"week-{week}")
    lead = signed_in(project)
    assert "No change beyond noise" in lead.get("/p/p/drift").text and not lead.get("/p/p/drift/notice").text.strip()
    data.load(Simulation("pair", Bias(first=1), 2).rows(800), batch="week-2")
    assert "may have drifted" in lead.get("/p/p/drift/notice").text
    assert "DRIFT in week-2, since week-1: Conflict rate rose" in command(capsys, "drift", "p")
    assert json.loads(command(capsys, "drift", "p", "--json")) == api(project).get("/api/v1/projects/p/drift").json()
    assert not drift(project, "qwen-3").latest.changes


@pytest.mark.parametrize(("items", "value"), [(data.pairs, "a"), (data.singles, "pass"), (data.singles, 3)])
def test_a_judge_that_stops_answering_has_drifted(db, capsys, signed_in, items, value):
    for week, said in enumerate([value, None]):
        rows = items(60) + [data.verdict(n, said) for n in range(60)]
        project = data.load(rows, batch=f"week-{week}", scale="1-5" * (value == 3))
    assert "Share with no verdict rose from 0.0% to 100.0%" in command(capsys, "drift", "p")
    assert "week-1" in signed_in(project).get("/p/p/drift").text
    assert "Mend or replace" in signed_in(project).get("/p/p/?batch=week-1").text


def test_a_splice_undoes_a_change_of_scale(db, signed_in, api, capsys):
    """The new judge gives 2x - 1 for the old one's x. In the later batch, the old would have given a mean of 4."""
    old = [data.verdict(n, 1 + n % 5, "old") for n in range(100)]
    project = data.load(data.singles(100) + old, batch="reference", scale="1-10")
    data.load(data.singles(90, 100) + [data.verdict(n, 5 + 2 * (n % 3), "new") for n in range(100, 190)], batch="later")
    with pytest.raises(CommandError, match="Pin a reference batch"):
        command(capsys, "drift", "p", "--judge", "new", "--splice", "old")
    api(project).put("/api/v1/projects/p/reference", {"batch": "reference"}, "application/json")
    assert "Run both on the reference batch" in signed_in(project).get("/p/p/drift?judge=new&old=old").text
    data.load([data.verdict(n, 1 + 2 * (n % 5), "new") for n in range(100)], batch="reference")
    found = splice.splice(project, "old", "new")
    assert (found.slope.value, found.intercept.value, found.shift.value) == (0.5, 0.5, 2)
    assert [(p.batch, p.raw.value, p.spliced.value) for p in found.points] == [("reference", 3, 3), ("later", 7, 4)]
    assert 3.7 < found.points[1].spliced.low < 4 < found.points[1].spliced.high < 4.3
    assert "multiply by 0.50" in signed_in(project).get("/p/p/drift?judge=new&old=old").text
    assert "4.00 (" in command(capsys, "drift", "p", "--judge", "new", "--splice", "old")


def test_a_splice_gives_no_figure_that_it_cannot_support(db):
    def rated(judge, start, values):
        return [data.verdict(start + n, value, judge) for n, value in enumerate(values)]

    reference = rated("old", 0, [1, 2] * 20) + rated("new", 0, [3, 4] * 20) + rated("flat", 0, [2] * 40)
    project = data.load(data.singles(40) + reference, batch="reference", scale="1-5")
    data.load(data.singles(40, 100) + rated("new", 100, [1] * 40), batch="unlike")
    data.load(data.singles(40, 200) + rated("new", 200, [5] * 5), batch="tried")
    data.load(data.singles(40, 300) + rated("new", 300, [4] * 40), batch="like")
    splice.pin(project, "reference")
    found = {point.batch: point.spliced for point in splice.splice(project, "old", "new").points}
    assert {batch: figure.value for batch, figure in found.items()} == {"reference": 1.5, "unlike": None, "like": 2}
    assert "off the scale" in found["unlike"].reason
    for old, new in (("flat", "new"), ("old", "flat")):
        assert splice.splice(project, old, new).slope.reason == splice.NO_SPREAD


def test_a_new_version_reruns_the_reference_batch_from_the_page(db, signed_in, mock):
    project = data.load(data.pairs(40), batch="reference")
    fixtures.run(fixtures.define(project, mock, samples=1))
    fixtures.define(project, mock, samples=1, prompt="Be brief.")
    mock.script, lead = lambda call: "Verdict: [[tie]]", signed_in(project)
    page = lead.post("/p/p/drift/reference?judge=judge v2", {"reference": "reference"}, follow=True)
    assert "Run judge v2 on reference" in page.text
    lead.post("/p/p/drift/reference/run?judge=judge v2")
    do_jobs()
    page = lead.get("/p/p/drift?judge=judge v2").text
    assert "−50.0 pts" in page and "since judge on reference" in page
    assert not lead.get("/p/p/drift/notice?judge=judge v2").text.strip()

    data.load(data.pairs(40, 40), batch="later")
    for name, script in (("judge v2", mock.script), ("judge", servers.prefers_apple)):
        mock.script = script
        fixtures.run(versions.named(project, name))
    assert [bool(period.changes) for period in drift(project, "judge").periods] == [False, True, False, False]
