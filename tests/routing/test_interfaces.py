import json

import pytest
from django.core.management import CommandError, call_command

from annotations.models import Item, Project
from benchmarks import public, routing
from calibrate.models.jobs import Job
from calibrate.reports import simulation
from judges.models import Judge
from tests import data
from tests.routing import made

PAGES = ["results", "results/plan", "results/learning", "results/replay"]


@pytest.fixture
def labelled(db):
    rows, truth = made.rows(200)
    other = [row | {"judge": "other"} for row in made.rows(200, seed=1)[0] if "judge" in row]
    return data.load([*rows, *other, *made.labels(truth)])


def run(capsys, *arguments):
    capsys.readouterr()
    call_command(*arguments)
    return capsys.readouterr().out


def test_simulate_gives_the_same_by_command_and_api_and_changes_nothing(labelled, api, capsys):
    before = Project.objects.get().revision, list(Item.objects.values()), Judge.objects.count()
    options = "--judge judge --judge other --strategy learned --budget 20% --audit-share 0.25 --runs 3 --json"
    printed = json.loads(run(capsys, "simulate", "p", *options.split()))
    assert before == (Project.objects.get().revision, list(Item.objects.values()), Judge.objects.count())
    body = {"judge": ["judge", "other"], "strategy": "learned", "budget": 0.2, "audit_share": 0.25, "runs": 3}
    assert api(labelled).post("/api/v1/projects/p/simulate", body, content_type="application/json").json() == printed
    found = {figure["name"]: figure["value"] for figure in printed["figures"]}
    assert found["labels"] == 40
    assert found["judge_accuracy"] < found["hybrid_accuracy"] < 1
    assert "100.0%" in run(capsys, "simulate", "p", "--budget", "1.0", "--runs", "1")
    assert "too few labels go to the random sample" in run(capsys, "simulate", "p", "--audit-share", "0")


def test_a_long_simulation_goes_to_a_worker(labelled, api, signed_in, monkeypatch):
    def post(**body):
        return client.post("/api/v1/projects/p/simulate", {"runs": 1} | body, content_type="application/json")

    client = api(labelled)
    at_once = post().json()
    monkeypatch.setattr(simulation, "INLINE_WORK", 0)
    started, again, doomed = post(), post(), post(strategy="clever")
    assert (started.status_code, started.json()["state"], again.json()) == (202, "waiting", started.json())
    assert "Replaying." in signed_in(labelled).get("/p/p/results/replay").text
    Job.objects.filter(handler__endswith="rebuild").delete()
    data.run_jobs()
    ended = [client.get(f"/api/v1/projects/p/simulate/jobs/{job.json()['id']}").json() for job in (started, doomed)]
    assert ended[0]["result"] == at_once
    assert "not a strategy" in ended[1]["error"]
    other = api(data.load(data.pairs(1), "other"))
    assert other.get(f"/api/v1/projects/other/simulate/jobs/{started.json()['id']}").status_code == 404


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--strategy clever", "not a strategy"),
        ("--budget 1.5", "not a budget"),
        ("--budget $5", "needs a price"),
        ("--audit-share 2", "not a share"),
        ("--runs 0", "from 1 to"),
        ("--judge nobody", "no judge"),
        ("--criterion tone", "no criterion"),
    ],
)
def test_simulate_names_what_is_wrong(labelled, options, message):
    with pytest.raises(CommandError, match=message):
        call_command("simulate", "p", *options.split())


def test_the_plan_is_the_same_by_command_api_and_page(labelled, api, signed_in, capsys):
    printed = json.loads(run(capsys, "plan", "p", "--target", "0.95", "--json"))
    assert api(labelled).get("/api/v1/projects/p/plan?target=95%25").json() == printed
    sentence = printed["answer"]["afresh_text"]
    assert sentence in run(capsys, "plan", "p", "--target", "95")
    assert sentence in signed_in(labelled).get("/p/p/results/plan?amount=95").text
    assert "is not a budget" in signed_in(labelled).get("/p/p/results/plan?goal=budget&amount=plenty").text


def test_results_and_lessons_by_page_and_api(labelled, api, signed_in):
    assert api(labelled).get("/api/v1/projects/p/results").json()["standings"][0]["model"] == "strong"
    (learned,) = api(labelled).get("/api/v1/projects/p/learned").json()
    page = signed_in(labelled).get("/p/p/results?a=weak&b=strong").text
    assert "No: strong is better." in page
    assert f"fixed {learned['fixed']} verdicts" in signed_in(labelled).get("/p/p/results/learning").text
    assert "Entropy" in signed_in(labelled).get("/p/p/results/replay?audit_share=0").text


@pytest.mark.parametrize(
    "rows",
    [
        data.pairs(3),
        [*data.pairs(1), *data.both_orders(1)],
        [*data.pairs(1), *data.both_orders(1), data.label(0, "tie")],
        [
            *data.pairs(40),
            *(make(n, value) for n in range(40) for make, value in ((data.verdict, None), (data.label, "a"))),
        ],
        [*data.singles(40), *(make(n, "pass") for n in range(40) for make in (data.verdict, data.label))],
        [
            *data.singles(40),
            *(make(n, ["cat", "dog"][n % 2]) for n in range(40) for make in (data.verdict, data.label)),
        ],
        [*(item | {"model": "<b>x</b>"} for item in data.singles(40)), *(data.verdict(n, n % 5) for n in range(40))],
    ],
)
def test_every_page_opens_on_thin_or_odd_data(signed_in, rows):
    client = signed_in(data.load(rows))
    for page in PAGES:
        response = client.get(f"/p/p/{page}")
        assert response.status_code == 200
        assert not any(text in response.text for text in ("nan%", ">nan", "None<", "<b>x"))


def test_only_leads_see_results(labelled, api, signed_in):
    annotator, token = signed_in(labelled, "ann", "annotator"), api(labelled, "ann", "annotator")
    assert {annotator.get(f"/p/p/{page}").status_code for page in PAGES} == {403}
    assert {token.get(f"/api/v1/projects/p/{call}").status_code for call in ("results", "plan", "learned")} == {403}
    assert token.post("/api/v1/projects/p/simulate", {}, content_type="application/json").status_code == 403


@pytest.mark.parametrize("name", data.SETS)
def test_replay_gives_the_independently_computed_accuracies_and_leaks_no_label(db, capsys, name):
    cases = [c for c in json.loads(data.shared("data/expected.json").read_text())["replay"] if c["set"] == name]
    call_command("import", name, data.shared(f"data/{name}"))
    for spec in cases:
        case = public.case(name, spec["judges"], spec["criterion"])
        for strategy in ("entropy", "random"):
            assert routing.accuracy(case, strategy, 0, 0.2, 10) == pytest.approx(spec[f"{strategy}_20"], abs=0.015)
        assert routing.accuracy(case, "learned", 0.5, 0.2, 10) > spec["entropy_20"] - 0.01
        learned, guessed = routing.shuffled(case, 5)
        assert learned < guessed + 0.01


def test_a_judge_that_is_not_named_plays_no_part_in_a_replay(db, capsys):
    rows, truth = made.rows(100)
    options = ["--judge", "judge", "--strategy", "learned", "--runs", "2", "--json"]
    project = data.load([*rows, *made.labels(truth)])
    alone = run(capsys, "simulate", "p", *options)
    data.load([{"item_id": key, "judge": "oracle", "verdict": value} for key, value in truth.items()])
    call_command("configure", project.slug, "judge=oracle")
    assert run(capsys, "simulate", "p", *options) == alone
