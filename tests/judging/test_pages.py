import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from annotations.models import Criterion, Item
from calibrate import jobs, purge
from calibrate.judging import status
from calibrate.models.jobs import Job
from calibrate.reports import snapshots
from calibrate.routing.choices import active_judge
from judges import endpoints
from judges.models import Endpoint, Run, Version
from tests import data
from tests.judging.fixtures import define, run
from tests.judging.servers import KEY, Say

pytestmark = pytest.mark.django_db
JSON = {"content_type": "application/json"}


def work():
    for job in Job.objects.filter(state="waiting"):
        jobs.perform.call(job.pk)


def filled(client, url, **changes):
    """The form's fields as a browser would send them."""
    fields = {field.name: field.value() for field in client.get(url).context["form"]}
    sent = {name: value for name, value in (fields | changes).items() if value is not None and value is not False}
    return {name: value.replace("\n", "\r\n") if isinstance(value, str) else value for name, value in sent.items()}


def test_a_lead_defines_tries_prices_and_runs_a_judge(mock, signed_in):
    project = data.load(data.pairs(8))
    lead = signed_in(project)
    assert "calibrate endpoint" in lead.get("/p/p/judges").text
    endpoints.define("local", [project], **mock.settings())
    form = filled(lead, "/p/p/judges/new", name="grader", mode="pairwise", endpoint="local", model="gpt-4o-mini")

    previews = lead.post("/p/p/judges/new", form | {"action": "preview"}).context["previews"]
    drafted = lead.post("/p/p/judges/new", form | {"action": "steps"})
    assert "2. Check it." in drafted.text and not Version.objects.exists()
    page = lead.post("/p/p/judges/new", form | {"action": "save"}, follow=True)
    assert "8 items to judge: 16 to 48 calls, about $" in page.text

    start = reverse("start_run", args=["p", Version.objects.get().pk])
    trial = lead.post(start, {"trial": ""}).url
    assert lead.post(start, {"trial": ""}).url == trial and "Waiting for a worker" in lead.get(trial).text
    work()
    assert lead.get(trial).text.count("It is riper.") == 5
    assert "is not a number" in lead.post(start, {"max_cost": "lots"}, follow=True).text
    full = lead.post(start, {"max_cost": "$1"}).url
    work()
    assert "8 of 8 verdicts" in lead.get(full).text and len(mock.calls) == 1 + 16
    assert {(p.system, p.user) for p in previews} <= {(call.system, call.user) for call in mock.calls}


def test_prices_given_after_a_trial_cost_its_replies_once(mock, signed_in):
    project = data.load(data.pairs(4))
    lead, version = signed_in(project), define(project, mock)
    trial = reverse("run", args=["p", run(version).pk])
    assert data.figures(project, criterion=None)["judge_cost"].value is None
    edit = reverse("edit_judge", args=["p", version.pk])
    for _ in range(2):
        lead.post(edit, filled(lead, edit, input_price=1000, output_price=5000) | {"action": "save"})
    assert data.figures(project, criterion=None)["judge_cost"].value == pytest.approx(8 * 0.2)
    assert project.batches.get().judge_cost == pytest.approx(8 * 0.2)
    assert "$1.60" in lead.get(trial).text


def test_a_version_that_is_behind_the_guidelines_says_so(mock, signed_in):
    project = data.load(data.pairs(2))
    lead, page = signed_in(project), reverse("judge", args=["p", define(project, mock).pk])
    assert "have changed since" not in lead.get(page).text
    lead.post("/p/p/settings", {"form": "about", "name": "p", "guidelines": "Prefer the funnier.\r\nBe brief."})
    assert "The guidelines have changed since" in lead.get(page).text
    assert "have changed since" not in lead.get(reverse("judge", args=["p", define(project, mock).pk])).text


def test_a_run_with_no_usable_reply_is_no_success(mock, signed_in):
    project = data.load(data.pairs(3))
    mock.script = lambda call: Say("Let me think", stop="length")
    page = signed_in(project).get(reverse("run", args=["p", run(define(project, mock)).pk]))
    assert "0 of 3 verdicts" in page.text and "longest reply" in page.text and "Start labelling" not in page.text
    assert len(page.context["unread"]) == 3
    assert "longest reply" in status.of(run(Version.objects.get())).remedy


def test_items_that_were_never_sent_do_not_make_an_unpriced_judge_free(mock):
    rows = data.pairs(10)
    project = data.load([row | {"reference": "Apple"} for row in rows[:4]] + rows[4:])
    run(define(project, mock, mode="reference"))
    assert data.figures(project, criterion=None)["judge_cost"].value is None


def test_a_criterion_added_after_a_run_leads_to_the_judges_form(mock, signed_in):
    project = data.load(data.pairs(3))
    run(define(project, mock))
    Criterion.objects.create(project=project, name="helpful", kind="pair", values=["a", "tie", "b"])
    assert "does not rate helpful" in signed_in(project).get("/p/p/?criterion=helpful").text


def test_an_edit_makes_a_version_and_saving_it_unchanged_does_not(mock, signed_in):
    project = data.load(data.singles(2), scale="1-5")
    first = define(project, mock, criteria=[{"question": "Is it kind?", "steps": ["Read", "Weigh"]}])
    lead, url = signed_in(project), reverse("edit_judge", args=["p", first.pk])
    assert "no new version" in lead.post(url, filled(lead, url, action="save"), follow=True).text
    lead.post(url, filled(lead, url, action="save", steps_0="1. Feel"))
    old, new = Version.objects.all()
    assert (old.spec, new.judge.name) == (first.spec, "judge v2")
    assert (new.spec.rubrics[0].steps, new.spec.rubrics[0].question) == ("1. Feel", "Is it kind?")
    assert "cannot fill" in lead.post(url, filled(lead, url, action="save", prompt="{model} {response}")).text


def test_imported_judges_are_listed_and_can_be_made_active(signed_in):
    project = data.load([*data.pairs(2), data.verdict(0, "a"), data.verdict(0, "b", judge="<b>other & co")])
    lead = signed_in(project)
    page = lead.get("/p/p/judges")
    assert (
        "judged 1 of 2 items" in page.text and "?judge=%3Cb%3Eother%20%26%20co" in page.text and "<b>" not in page.text
    )
    lead.post(reverse("activate_judge", args=["p", page.context["judges"][1][0].pk]))
    assert active_judge(project).name == "<b>other & co"


def test_a_bad_key_is_shown_with_its_cause_and_without_the_key(mock, signed_in, api):
    project = data.load(data.pairs(3))
    mock.script = lambda call: Say(f"Incorrect API key provided: {KEY}", status=401)
    failed = run(define(project, mock))
    for text in (
        signed_in(project).get(f"/p/p/runs/{failed.pk}").text,
        api(project).get("/api/v1/projects/p/runs").text,
    ):
        assert "Incorrect API key" in text and KEY not in text


def test_only_this_projects_leads_reach_its_judges(mock, signed_in, api):
    project, other = data.load(data.pairs(1)), data.load(data.pairs(1), slug="other")
    done = run(define(project, mock))
    own = [f"judges/{done.version_id}{end}" for end in ("", "/edit", "/activate", "/run")] + [f"runs/{done.pk}"]
    annotator, outsider = signed_in(project, "annotator", "annotator"), signed_in(other, "outsider")
    for path in ["judges", "judges/new", *own]:
        method = "post" if path.endswith(("activate", "/run")) else "get"
        assert getattr(annotator, method)(f"/p/p/{path}").status_code == 403
        assert getattr(outsider, method)(f"/p/p/{path}").status_code == 404
        assert path not in own or getattr(outsider, method)(f"/p/other/{path}").status_code == 404
    token = api(project, "annotator", "annotator")
    for path in ("endpoints", "judges", "runs", f"runs/{done.pk}", "judges/estimate?judge=judge"):
        assert token.get(f"/api/v1/projects/p/{path}").status_code == 403
    assert token.post("/api/v1/projects/p/verify", {"task": "", "output": ""}, **JSON).status_code == 403
    assert api(other, "outsider").post(f"/api/v1/projects/other/runs/{done.pk}/cancel").status_code == 404


def test_the_api_defines_prices_runs_and_steers(mock, api):
    project = data.load(data.pairs(4))
    endpoints.define("local", **mock.settings(), all_projects=True)
    lead, root = api(project), "/api/v1/projects/p"
    draft = {"name": "j", "endpoint": "local", "model": "gpt-4o-mini", "samples": 2}
    assert lead.get(f"{root}/endpoints").json() == [{"name": "local", "provider": "openai"}]
    assert "Question 2?" in lead.post(f"{root}/judges/preview?item=item-2", draft, **JSON).json()[0]["user"]
    assert lead.post(f"{root}/judges/steps", draft, **JSON).json() == {"overall": "1. Read it.\n2. Check it."}
    assert lead.post(f"{root}/judges", draft, **JSON).json()["pinned"]["samples"] == 2
    assert lead.get(f"{root}/judges/estimate?judge=j").json()["estimate"]["calls_high"] == 16

    started = lead.post(f"{root}/runs", {"judge": "j", "max_cost": 1}, **JSON)
    url = f"{root}/runs/{started.json()['id']}"
    assert (started.status_code, lead.post(f"{url}/pause").json()["state"]) == (202, "paused")
    work()
    assert len(mock.calls) == 1 and lead.post(f"{url}/resume").json()["state"] == "waiting"
    work()
    done = lead.get(url).json()
    assert (done["state"], done["conflict_rate"], done["spending"]["input_tokens"]) == ("done", 0, 800)
    assert done["spending"]["cost"] == pytest.approx(8 * (100 * 0.15 + 20 * 0.6) / 1e6)
    assert lead.post(f"{url}/pause").status_code == 422
    assert lead.get(f"{root}/judges").json()[0]["reported_models"] == {"gpt-4o-mini": 8}
    assert "/api/v1/projects/{project}/verify" in lead.get("/api/v1/openapi.json").json()["paths"]


def test_a_lead_can_only_choose_among_the_projects_endpoints(mock, api):
    project, other = data.load(data.pairs(1)), data.load(data.pairs(1), slug="other")
    version = define(project, mock)
    endpoints.define("theirs", [other], **mock.settings())
    lead, draft = api(project), {"name": "j", "endpoint": "openai", "model": "m"}
    for change in ({"endpoint": "theirs"}, {"base_url": mock.url}, {"api_key_env": "HOME"}, {"provider": "openai"}):
        for path in ("judges", "judges/steps"):
            assert lead.post(f"/api/v1/projects/p/{path}", draft | change, **JSON).status_code == 422
    endpoints.remove("openai")
    assert "no endpoint" in lead.post("/api/v1/projects/p/runs", {"judge": version.name}, **JSON).json()["error"]
    assert not mock.calls and not Run.objects.exists() and Endpoint.objects.count() == 2


def test_a_version_will_not_run_on_a_scale_that_has_changed(mock, api):
    project = data.load(data.singles(1), scale="1-5")
    define(project, mock)
    Criterion.objects.update(values=["1", "2", "3"])
    assert "another scale" in api(project).post("/api/v1/projects/p/runs", {"judge": "judge"}, **JSON).json()["error"]


def test_the_reason_shown_is_for_the_verdict_and_a_small_cap_is_not_rounded_away(mock, signed_in):
    project = data.load(data.singles(1))
    mock.script = lambda call: "Sound.\nVerdict: [[pass]]" if call.number else "Outvoted.\nVerdict: [[fail]]"
    done = run(define(project, mock, model="gpt-4o-mini", max_tokens=50), max_cost=0.004)
    lead = signed_in(project)
    page = lead.get(reverse("judge", args=["p", done.version_id])).text
    assert "Sound." in page and "Outvoted." not in page
    assert "cap $0.0040" in lead.get(f"/p/p/runs/{done.pk}").text


def test_items_that_were_purged_unjudged_are_not_offered_to_the_judge(mock, signed_in):
    project = data.load(data.pairs(4))
    run(define(project, mock), items=[Item.objects.get(key="item-0").pk])
    lead = signed_in(project)
    purge.purge(project, purge.Choice(["item-0", "item-1"]))
    assert "has not judged 2 items" in lead.get("/p/p/judges").text
    purge.purge(project, purge.Choice(["item-2", "item-3"]))
    assert "has not judged" not in lead.get("/p/p/judges").text


def test_a_large_projects_pages_read_no_replies_and_say_what_is_being_counted(mock, signed_in, monkeypatch):
    monkeypatch.setattr(snapshots, "INLINE_ITEMS", 0)
    project = data.load([*data.pairs(8), data.label(0, "a")])
    done = run(define(project, mock, model="gpt-4o-mini"), items=list(Item.objects.values_list("pk", flat=True)[:5]))
    lead = signed_in(project)
    expected = {
        "judges": "has not judged 3 items",
        f"judges/{done.version_id}": "3 items to judge",
        f"runs/{done.pk}": "3 items to judge",
        "gold": "There is 1 gold label",
    }
    with CaptureQueriesContext(connection) as queries:
        assert all('hx-trigger="load delay' in lead.get(f"/p/p/{path}").text for path in expected)
    assert not re.search(r"(COUNT|SUM)\(.*(judges_|annotations_item)", "\n".join(str(q["sql"]) for q in queries))
    work()
    for path, text in expected.items():
        page = lead.get(f"/p/p/{path}").text
        assert text in page and 'hx-trigger="load delay' not in page
