import re

import pytest

from annotations import labelling, queue
from annotations.models import Criterion, Item, Label, Project, Rubric
from calibrate.demo import project as demo
from calibrate.reports.figure import Figure
from calibrate.web import advice
from tests import data
from tests.data import label, load, pairs, singles, verdict

TABS = [
    "",
    "items",
    "judges",
    "results",
    "team",
    "team/disputes",
    "team/access",
    "team/activity",
    "gold",
    "import",
    "settings",
]


def test_every_tab_has_an_empty_state(db, signed_in):
    client = signed_in(Project.objects.create(slug="p", name="p"))
    for step in ([], singles(3), [verdict(0, "pass")]):
        if step:
            load(step)
        assert [tab for tab in [*TABS, "label"] if client.get(f"/p/p/{tab}").status_code != 200] == []


def test_the_demo_is_marked_fills_every_chart_and_leaves_work(db, signed_in):
    project = demo.create()
    client = signed_in(project)
    assert [tab for tab in TABS if client.get(f"/p/demo/{tab}").status_code != 200] == []
    page = client.get("/p/demo/")
    assert "Simulated" in page.text
    assert all(page.context[chart] for chart in ("matrix", "bands", "frontier"))
    assert all(figure.value is not None for figure, *_ in page.context["agreement_tiles"] + page.context["cost_tiles"])
    assert "length-judge" in client.get("/p/demo/comparison").text
    assert data.take(data.annotator(project))
    assert demo.create() == project


def test_before_an_estimate_the_overview_says_how_much_more_and_that_there_is_no_signal(db, signed_in):
    project = load(pairs(300) + data.both_orders(300))
    data.work(data.annotator(project), 6)
    page = signed_in(project).get("/p/p/").text
    assert "About 24 more labels (4 minutes)" in page
    assert "show no uncertainty" in page
    assert "On the 6 labelled items only" in page


def test_the_forecast_of_labels_needed_is_about_right(db, signed_in):
    project = load(pairs(400) + data.both_orders(400, conflicted=range(150)))
    needed, person = signed_in(project).get("/p/p/").context["seen"].labels_needed, data.annotator(project)
    data.work(person, needed - 10)
    assert data.figures(project)["accuracy"].value is None
    data.work(person, 20)
    assert data.figures(project)["accuracy"].value is not None


def test_pass_fail_leads_with_the_failures_caught_and_says_what_the_figures_describe(db, signed_in):
    rows = [verdict(n, "fail" if n < 3 else "pass") for n in range(10)]
    project = load(singles(10) + rows + [label(n, "fail" if n < 4 else "pass") for n in range(10)])
    page = signed_in(project).get("/p/p/").text
    assert re.findall(r'data-figure="(\w+)"', page)[0] == "fail_recall"
    assert "catches <strong>75%</strong>" in page
    assert "they speak for those cases only" in page


def test_users_text_stays_text_on_the_leads_pages(db, signed_in):
    odd = "<script>x</script>"
    item = {"id": odd, "prompt": odd, "response": odd, "model": odd, "category": odd, odd: odd}
    said = {"item_id": odd, "criterion": odd}
    rows = [item, said | {"judge": odd, "verdict": odd, "rationale": odd}, said | {"annotator": odd, "label": "other"}]
    client = signed_in(load(rows, batch=odd))
    for tab in [*TABS, "label", "comparison", f"items/{Item.objects.get().pk}?reveal=test&reveal=unlabelled"]:
        assert odd not in client.get(f"/p/p/{tab}").text, tab


def test_the_labelling_page_and_api_are_blind(db, signed_in, api):
    item = pairs(1)[0] | {
        "category": "secret-category",
        "group": "secret-group",
        "source": "secret-field",
        "hint": "Shown",
    }
    project = load([item, verdict(0, "a", "secret-judge", rationale="secret-reason")], batch="secret-batch")
    Project.objects.update(shown_fields=["hint"])
    page, token = signed_in(project, "annotator", "annotator"), api(project, "annotator", "annotator")
    for reply in (page.get("/p/p/label"), token.post("/api/v1/projects/p/next")):
        assert "Apple 0" in reply.text
        assert "Shown" in reply.text
        assert not re.search("secret|item-0|model-|entropy|audit|targeted|swapped", reply.text)


def test_labelling_through_the_api(db, api):
    project = load([*singles(1), verdict(0, 3, criterion="tone"), verdict(0, "pass", criterion="true")], scale="1-5")
    client = api(project, "annotator", "annotator")
    task = client.post("/api/v1/projects/p/next").json()["task"]
    assert client.post("/api/v1/projects/p/next").json()["task"] == task
    assert [(c["name"], c["values"]) for c in task["criteria"]] == [
        ("tone", [1, 2, 3, 4, 5]),
        ("true", ["pass", "fail"]),
    ]

    def send(**values):
        return client.post(f"/api/v1/tasks/{task['id']}/label", {"values": values}, "application/json")

    assert "Use 1 to 5" in send(tone=6, true="pass").json()["error"]
    assert [send(tone=4, true="fail").status_code for _ in range(2)] == [200, 200]
    assert sorted(Label.objects.values_list("value", flat=True)) == ["4", "fail"]
    assert client.post("/api/v1/projects/p/next").json() == {"task": None, "reason": queue.Idle.LABELLED}


def test_settings_change_together_or_not_at_all(db, api):
    client = api(load([*pairs(2), verdict(0, "a", "x"), verdict(0, "b", "y")]))

    def patch(**changes):
        return client.patch("/api/v1/projects/p/settings", changes, "application/json").json()

    assert "not a share" in patch(budget=5, overlap=7)["error"]
    assert "needs a price" in patch(budget="$20")["error"]
    assert "no judge 'z'" in patch(budget=5, judge="z")["error"]
    assert (patch()["judge"], patch()["budget"]) == (["x"], None)
    assert patch(budget=0.2, judge=["x", "y"]).items() >= {"budget": "20%", "judge": ["x", "y"]}.items()


def test_a_lead_sets_up_a_project_in_the_browser(db, signed_in):
    client = signed_in(load(pairs(1)))
    assert client.post("/new", {"name": "Support replies"}).url == "/p/support-replies/"
    form = {"name": "overall", "kind": "ordered", "scale": "1-3", "question": "How helpful is it?"}
    edit = client.post("/p/support-replies/settings/criteria/new", form).url
    client.post(edit, form | {"level_2": "Solves the problem"})
    client.post("/p/support-replies/settings", {"form": "about", "name": "Replies", "guidelines": "Be **fair**."})
    load(singles(1), "support-replies")
    page = client.get("/p/support-replies/label").text
    assert all(text in page for text in ("How helpful is it?", "Solves the problem", "<strong>fair</strong>"))


def test_a_new_criterion_returns_labelled_items_and_a_used_scale_stays(db, signed_in):
    project = load(singles(1), scale="1-5")
    client, person = signed_in(project), data.annotator(project)
    Project.objects.update(budget="1")
    data.work(person, 1, lambda _: 4)
    edit = f"/p/p/settings/criteria/{Criterion.objects.get().pk}"
    assert "stays 1 to 5" in client.post(edit, {"name": "overall", "kind": "ordered", "scale": "1-10"}).text
    assert not Rubric.objects.exists()
    client.post("/p/p/settings/criteria/new", {"name": "safe", "kind": "pass_fail"})
    assert data.take(person).item.key == "item-0"


def test_an_item_left_open_is_named_as_what_the_estimate_waits_for(db, signed_in):
    project = load(pairs(300) + data.both_orders(300))
    data.take(data.annotator(project, "visitor"))
    data.work(data.annotator(project), 40)
    assert "waiting for 1 item that someone opened" in signed_in(project).get("/p/p/").text


def test_a_last_item_that_was_skipped_leads_to_the_disputes(db, signed_in):
    project = load(pairs(40) + data.both_orders(40))
    data.work(person := data.annotator(project), 39)
    labelling.skip(data.take(person))
    assert "Settle 1 disputed item" in signed_in(project).get("/p/p/").text


def test_a_declared_scale_with_imported_labels_stays(db, signed_in):
    client = signed_in(load([*singles(1), label(0, 5)], scale="1-5"))
    edit = f"/p/p/settings/criteria/{Criterion.objects.get().pk}"
    assert "stays 1 to 5" in client.post(edit, {"name": "overall", "kind": "ordered", "scale": "1-10"}).text


@pytest.mark.parametrize(
    ("kappa", "people", "word"),
    [
        ((0.7, 0.6, 0.8), None, "Yes"),
        ((0.7, 0.5, 0.8), None, "Probably"),
        ((0.7, 0.3, 0.9), None, "Not clear yet"),
        ((0.5, 0.4, 0.7), 0.8, "Only in part"),
        ((0.5, 0.4, 0.7), 0.45, "As far as people"),
        ((0.1, -0.1, 0.39), None, "No"),
        ((0.0, -0.1, 0.1), -0.05, "No"),
        ((None, None, None), None, "Cannot tell"),
    ],
)
def test_the_word_on_trust_holds_across_the_interval(kappa, people, word):
    figures = {name: Figure(name=name, value=kappa[0], low=kappa[1], high=kappa[2]) for name in ("kappa", "alpha")}
    figures |= {"accuracy": Figure(name="accuracy", value=0.8), "annotator_alpha": Figure(name="", value=people)}
    assert advice.trust(figures).word == word


def test_the_overview_says_when_to_stop(db, signed_in):
    project = load(pairs(300) + data.both_orders(300))
    client, person = signed_in(project), data.annotator(project)

    def truth(key):
        return "b" if key.endswith("0") else "a"

    data.work(person, 50, truth)
    page = client.get("/p/p/")
    assert "would give the judge&#x27;s accuracy within 5 points" in page.text
    data.work(person, page.context["seen"].labels_needed + 40, truth)
    assert "Enough to decide" in client.get("/p/p/").text
    load(pairs(20, 300), batch="next week")
    page = client.get("/p/p/")
    assert page.context["advice"].title == "Run this judge"
    assert "with no verdict counts as wrong" in page.text


def test_a_rough_share_is_never_rounded_to_all_or_nothing():
    figure = Figure(name="accuracy", value=0.997, low=0.8349, high=1)
    assert (figure.rough, figure.span) == ("99.7%", "83 to 100%")
