"""Rules of access and of sides that a sweep of every URL cannot see."""

from datetime import timedelta

from django.test import Client
from django.urls import reverse
from django.utils import timezone

from annotations import accounts, labelling
from annotations.models import ApiToken, Invitation, Label, Membership, Project, Task
from calibrate.configuration import configure
from calibrate.models.audits import Trial
from judges.models import Judge
from tests import data


def test_the_home_page_lists_only_ones_own_projects(db, signed_in):
    mine, _ = data.load(data.pairs(1), "mine"), data.load(data.pairs(1), "theirs")
    page = signed_in(mine).get("/").text
    assert "/p/mine" in page and "theirs" not in page


def test_a_project_that_is_being_deleted_is_gone(db, signed_in, api):
    project = data.load(data.pairs(1))
    lead, caller = signed_in(project), api(project)
    Project.objects.update(deleting=True)
    assert lead.get("/p/p/label").status_code == 404
    assert caller.post("/api/v1/projects/p/next").status_code == 401


def test_a_token_ends_with_its_users_membership(db, api):
    caller = api(data.load(data.pairs(1)))
    Membership.objects.all().delete()
    assert caller.post("/api/v1/projects/p/next").status_code == 401


def test_a_token_does_not_reach_its_users_task_in_another_project(db, api):
    task = data.take(data.annotator(data.load(data.pairs(1)), "both"))
    caller = api(data.load(data.pairs(1), "other"), "both", "annotator")
    reply = caller.post(f"/api/v1/tasks/{task.pk}/label", {"values": {"overall": "tie"}}, "application/json")
    assert reply.status_code == 404 and not Label.objects.exists()


def test_a_lead_reaches_no_other_projects_token_invitation_or_trial(db, signed_in, api):
    project, other = data.load(data.pairs(1) + data.both_orders(1)), data.load(data.pairs(1), "other")
    secret = accounts.issue_token(project, data.member(project), "annotator")
    accounts.invite(project, "annotator")
    token, invitation, judge = ApiToken.objects.get(), Invitation.objects.get(), Judge.objects.get()
    trial, lead = Trial.objects.create(project=project, base=judge, candidate=judge), signed_in(other)
    for name, row in (("revoke_token", token), ("withdraw_invitation", invitation), ("trial", trial)):
        assert lead.post(reverse(name, args=["other", row.pk])).status_code == 404
    assert api(other).get(f"/api/v1/projects/other/trials/{trial.pk}").status_code == 404
    assert Client(headers={"Authorization": f"Bearer {secret}"}).post("/api/v1/projects/p/next").status_code == 200


def test_a_task_that_is_served_again_is_shown_as_it_will_be_read(db):
    person = data.annotator(data.load(data.pairs(1)))
    data.take(person)
    for swapped in (True, False) * 8:
        Task.objects.update(swapped=swapped, expires=timezone.now() - timedelta(hours=1))
        assert labelling.shown_texts(data.take(person)).responses[0] == ("Banana 0" if swapped else "Apple 0")


def test_a_practice_items_key_follows_its_sides(db, signed_in):
    project = data.load(data.pairs(3) + [data.label(0, "a", who) for who in "xy"])
    configure(project, {"practice": "1"})
    newcomer = signed_in(project, "newcomer", "annotator")
    newcomer.get("/p/p/label")
    for swapped, key in ((True, "second"), (False, "first")):
        Task.objects.update(swapped=swapped)
        assert newcomer.get("/p/p/label").context["hand"]["tasks"][0]["practice"] == {"overall": key}


def test_sides_never_turn_a_single_responses_scale_round(db):
    task = data.take(data.annotator(data.load(data.singles(1), scale="1-5")))
    task.swapped = True
    labelling.label(task, {"overall": 2})
    assert Label.objects.get().value == "2"
