import pytest
from django.core.management import CommandError

from annotations import queue
from annotations.errors import InputError
from annotations.models import Criterion, Event, Item, Project, Task
from calibrate import intakes, jobs
from calibrate.files import history
from calibrate.models.jobs import Job
from calibrate.routing import refresh
from judges import roster
from judges.models import Answer, Judge, Summary, Version
from tests import data
from tests.data import label, pairs, singles, verdict
from tests.files.helpers import command, items, labels, row_counts, scales

pytestmark = pytest.mark.django_db


def state():
    project = Project.objects.get()
    return {
        "rows": row_counts(),
        "project": (project.pairs, project.extra_fields, list(project.batches.values_list("name", "size"))),
        "queue": list(Item.stored.order_by("pk").values_list("key", "priority", "wanted", "standing")),
        "summaries": list(Summary.objects.order_by("item", "judge").values_list("item", "value", "entropy")),
        "labels": labels("pk"),
        "scales": scales(),
        "figures": data.figures(project),
    }


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([singles(1, 20)[0] | {"source": "x"}, verdict(20, 3), label(20, 3)], {}),
        ([*singles(3), verdict(0, 2, "other")], {"batch": "week 2"}),
        ([verdict(n, 5, sample=1) for n in range(8)], {}),
        ([verdict(1, "pass", "other", criterion="safe"), label(1, "fail", criterion="safe")], {}),
        ([label(0, 4), label(1, 1, "panel-2"), label(7, 2)], {}),
        ([label(0, 2)], {"labels_random": True}),
        ([verdict(0, 2)], {"scale": "0-10"}),
    ],
)
def test_undoing_leaves_everything_as_it_was(rows, options):
    data.load(singles(8) + [verdict(n, 2 + n % 3) for n in range(8)] + [label(n, 2 + n % 2) for n in range(6)])
    before = state()
    project = data.load(rows, **options)
    assert state() != before
    history.undo(project, project.imported.id)
    assert state() == before


def test_undoing_the_only_import_empties_the_project_for_another_kind():
    project = data.load(pairs(3) + data.both_orders(3) + [label(0, "a")])
    person = data.annotator(project)
    data.take(person)
    assert "3 items, 6 verdicts, 1 label" in command("imports", "p")
    assert "Undid the import" in command("imports", "p", "--undo", project.imported.id)
    assert {name: count for name, count in row_counts().items() if count} == {"Annotator": 1}
    assert queue.deal(person).idle == queue.Idle.NO_ITEMS
    assert Event.objects.first().text.startswith("Undid the import")
    with pytest.raises(CommandError, match="undone already"):
        command("imports", "p", "--undo", project.imported.id)
    data.load(singles(1))
    assert data.take(person).item.key == "item-0"


def test_a_new_label_or_a_later_import_blocks_it():
    first = data.load(pairs(3))
    second = data.load(data.both_orders(3))
    with pytest.raises(InputError, match=f"Import {second.imported.id} added verdicts or labels"):
        history.undo(first, first.imported.id)
    data.work(data.annotator(first), 1)
    history.undo(second, second.imported.id)
    with pytest.raises(InputError, match="would delete their work"):
        history.undo(first, first.imported.id)
    assert (len(items()), labels("value")) == (3, ["a"])


def test_an_earlier_import_hands_its_batch_judge_and_criterion_to_a_later_one():
    first = data.load([*singles(2), verdict(0, "pass", criterion="safe")])
    second = data.load([*singles(1, 2), verdict(2, "fail", criterion="safe")])
    history.undo(first, first.imported.id)
    assert (list(items()), scales(), first.batches.get().size) == (["item-2"], {"safe": "pass, fail"}, 1)
    assert list(Summary.objects.values_list("value", flat=True)) == ["fail"]
    history.undo(first, second.imported.id)
    assert not any(row_counts().values())


def test_items_can_still_be_labelled_once_their_only_criterion_is_undone():
    data.load(singles(2))
    project = data.load([verdict(0, "pass", criterion="safe")])
    history.undo(project, project.imported.id)
    assert scales() == {"overall": "pass, fail"}


@pytest.mark.parametrize("written", [{"question": "Is it safe?"}, {"levels": {"fail": "It could do harm."}}])
def test_what_a_lead_wrote_about_a_criterion_stays(written):
    rows = [*singles(2), verdict(0, "pass", criterion="safe"), verdict(0, "pass", criterion="kind")]
    project = data.load(rows)
    Criterion.objects.filter(name="safe").update(**written)
    history.undo(project, project.imported.id)
    assert list(Criterion.objects.values("name", *written)) == [{"name": "safe", **written}]
    data.load(rows)
    assert list(scales()) == ["safe", "kind"]


def test_a_panel_goes_with_its_member():
    data.load(pairs(2) + data.both_orders(2))
    before = state()
    project = data.load([verdict(0, "b", "other")])
    roster.seat(project, ["judge", "other"])
    command("configure", "p", "judge=judge", "judge=other")
    history.undo(project, project.imported.id)
    assert state() == before


def test_an_undo_that_dies_is_already_in_effect(monkeypatch):
    data.load(pairs(2) + data.both_orders(2) + [label(0, "a")])
    before = state()
    project = data.load([*pairs(1, 2), verdict(1, "b", sample=1), label(0, "b"), label(2, "b")])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(intakes, "discard", lambda *_: 1 / 0)
        history.undo(project, project.imported.id)
    assert all(state()[part] == before[part] for part in ("figures", "labels", "summaries", "project"))
    project.intakes.update(lease_until="2000-01-01T00:00Z")
    intakes.sweep(project)
    assert state() == before


def test_an_undo_that_dies_early_gives_the_items_back_to_the_queue():
    project = data.load(pairs(3) + data.both_orders(3, conflicted={1}))
    before = state()
    with pytest.raises(ZeroDivisionError):
        history.undo(project, project.imported.id, progress=lambda _: 1 / 0)
    assert state() != before
    project.intakes.update(lease_until="2000-01-01T00:00Z")
    refresh.catch_up(project)
    assert state() == before


def test_a_label_that_arrives_during_an_undo_stops_it():
    project = data.load(pairs(3))
    person = data.annotator(project)
    data.take(person)
    with pytest.raises(InputError, match="would delete their work"):
        history.undo(project, project.imported.id, progress=lambda said: "Took" in said and data.work(person, 1))
    assert len(labels("value")) == 1
    assert all(item.priority is not None for item in items().values())


@pytest.mark.parametrize("lost", ["1 paid reply from judges ($0.25)", "notes or flags on 1 item"])
def test_paid_replies_and_notes_go_only_when_the_lead_says_so(signed_in, lost):
    project = data.load(pairs(2))
    task, number = data.take(data.annotator(project)), project.imported.id
    if "paid" in lost:
        version = Version.objects.create(judge=Judge.objects.create(project=project, name="j"), number=1, pinned={})
        where = {"item": task.item, "criterion": Criterion.objects.get(), "sample": 0}
        Answer.objects.create(version=version, **where, status="parsed", value="a", bought=True, cost_usd=0.25)
    else:
        Task.objects.update(state="skipped", note="The question is cut off.", expires=None)
    with pytest.raises(CommandError) as refused:
        command("imports", "p", "--undo", number)
    assert lost in str(refused.value)
    assert lost in signed_in(project).post(f"/p/p/imports/{number}").text
    assert (len(items()), Job.objects.count()) == (2, 0)
    command("imports", "p", "--undo", number, "--discard")
    assert not items()


def test_the_page_and_the_api_undo_only_their_own_projects_imports(signed_in, api):
    project, other = data.load(pairs(1)), data.load(pairs(1), "other")
    page, client, number = signed_in(project), api(project), project.imported.id
    assert page.post(f"/p/p/imports/{other.imported.id}").status_code == 404
    assert client.delete(f"/api/v1/projects/p/imports/{other.imported.id}").status_code in (400, 422)
    assert signed_in(project, "someone", "annotator").post(f"/p/p/imports/{number}").status_code == 403
    assert "Undo this import" in page.get(f"/p/p/imports/{number}").text
    status = page.post(f"/p/p/imports/{number}").url
    assert ("Undoing the import" in page.get(status).text, len(items())) == (True, 1)
    jobs.perform.call(Job.objects.get().pk)
    assert "Undid the import that had added 1 item" in page.get(status).text
    number = data.load(pairs(2)).imported.id
    assert [past["report"]["id"] for past in client.get("/api/v1/projects/p/imports").json()] == [number]
    job = client.delete(f"/api/v1/projects/p/imports/{number}").json()["id"]
    jobs.perform.call(job)
    assert client.get(f"/api/v1/projects/p/import/jobs/{job}").json()["state"] == "done"
    assert (len(items()), len(items("other"))) == (0, 1)
