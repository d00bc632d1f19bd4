import pytest
from django.core.management import CommandError

from annotations import rulings
from annotations.models import Item
from calibrate.audits.gate import gate
from tests import data
from tests.audits.judged import command


@pytest.fixture
def ninety(db):
    """A judge that is right on 180 of 200."""
    truth = ["pass", "fail"] * 100
    rows = [data.verdict(n, truth[n + (n < 20)]) for n in range(200)] + [data.label(n, truth[n]) for n in range(200)]
    return data.load(data.singles(200) + rows)


@pytest.mark.parametrize(
    ("limits", "passed", "words"),
    [
        ({"min": {"kappa": 0.6, "accuracy": 0.8}}, True, "clears the limit"),
        ({"min": {"accuracy": 0.88}}, False, "Too little data to tell"),
        ({"min": {"kappa": 0.6, "accuracy": 0.99}}, False, "whole interval is below"),
        ({"max": {"leniency": 0.9}}, True, "clears the limit"),
        ({"max": {"self_preference_lift": 0.1}}, False, "Too little data to tell. Undefined"),
    ],
)
def test_the_gate_needs_the_whole_interval(ninety, api, capsys, limits, passed, words):
    reply = api(ninety).post("/api/v1/projects/p/gate", limits, "application/json").json()
    assert reply["passed"] == passed and words in reply["checks"][-1]["reason"]
    arguments = [f"--{bound}={name}={limit}" for bound in limits for name, limit in limits[bound].items()]
    if passed:
        assert command(capsys, "gate", "p", *arguments).startswith("PASS judge on overall")
    else:
        with pytest.raises(CommandError, match="did not pass"):
            command(capsys, "gate", "p", *arguments)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "at least one limit"),
        (["--min", "kapa=0.6"], "not a figure"),
        (["--min", "kappa"], "not a limit"),
        (["--min", "kappa=nan"], "from -1 to 1"),
        (["--min", "accuracy=80"], "give 0.8"),
        (["--min", "spearman=0.5"], "does not apply"),
        (["--min", "accuracy=99%", "--min", "accuracy=0.1"], "did not pass"),
    ],
)
def test_a_gate_that_cannot_be_checked_never_passes(ninety, capsys, arguments, words):
    with pytest.raises(CommandError, match=words):
        command(capsys, "gate", "p", *arguments)


def test_the_gate_fails_on_chosen_labels_or_a_judge_that_mostly_gives_no_verdict(db, capsys):
    rows = [row(n, ("pass", "fail")[n % 2]) for n in range(100) for row in (data.verdict, data.label)]
    data.load(data.singles(300) + rows + [data.verdict(n, "pass") for n in range(100, 300)])
    data.load(data.singles(300) + rows + [data.verdict(n, None) for n in range(100, 300)], "mute")
    for project, words in (("p", "Too little data"), ("mute", "no verdict on 200")):
        with pytest.raises(CommandError):
            command(capsys, "gate", project, "--min", "kappa=0.1")
        assert words in capsys.readouterr().out


def test_a_ruling_overrides_the_votes_in_the_correlations_too(db):
    rows = [row(n, 1 + n % 5) for n in range(100) for row in (data.verdict, data.label)]
    project = data.load(data.singles(100) + rows)
    assert gate(project, {"spearman": 0.9}, {}).passed
    lead = data.member(project, "lead", "lead")
    for item in Item.objects.order_by("pk")[:30]:
        rulings.rule(item, lead, {"overall": str(5 - int(item.key[5:]) % 5)})
    assert gate(project, {"spearman": 0.9}, {}).checks[0].figure.value == pytest.approx(0.4, abs=0.01)


def day(start, count=40, wrong=0, judged=True, labelled=True):
    numbers, truth = range(start, start + count), ("pass", "fail")
    verdicts = [data.verdict(n, truth[(n + (n - start < wrong)) % 2]) for n in numbers]
    return data.singles(count, start) + verdicts * judged + [data.label(n, truth[n % 2]) for n in numbers] * labelled


@pytest.mark.parametrize(
    ("newest", "passed", "words"),
    [
        (day(1000, wrong=6), True, "estimate clears"),
        (day(1000, wrong=12), False, "estimate is below"),
        (day(1000, 10, judged=False, labelled=False), False, "not been run on 10 of the 10 items"),
        (day(1000, 10, labelled=False), False, "Too little data"),
    ],
)
def test_good_history_does_not_carry_the_newest_batch(ninety, newest, passed, words):
    project = data.load(newest, batch="today")
    found = gate(project, {"kappa": 0.55}, {}, newest=True)
    assert [(check.batch, check.passed) for check in found.checks] == [(None, True), ("today", passed)]
    assert found.passed == passed and words in found.checks[1].reason
    assert gate(project, {"kappa": 0.55}, {}).passed
    assert not gate(project, {"kappa": 0.55}, {}, batch="today").passed


def test_a_small_unjudged_import_into_the_same_batch_holds_the_gate(ninety):
    project = data.load(day(1000, 10, judged=False, labelled=False))
    (check,) = gate(project, {"kappa": 0.5}, {}).checks
    assert check.passed and "only 200 of the 210 items" in check.reason
    (check,) = gate(project, {"kappa": 0.5}, {}, newest=True).checks
    assert not check.passed and "10 of the 10 items last imported" in check.reason


def test_a_new_judge_need_not_go_back_over_old_batches(db):
    data.load(day(0, judged=False), batch="old")
    assert gate(data.load(day(100), batch="new"), {"kappa": 0.6}, {}, newest=True).passed
