from datetime import timedelta

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from annotations import accounts
from annotations.models import Invitation, Item, Label, Membership, Project, User
from tests import data

NEW = {"email": "New@Example.com", "password": "correct horse 9"}


@pytest.fixture
def project(db):
    return data.load(data.pairs(10) + data.both_orders(10))


def test_the_first_link_makes_one_administrator(db, client):
    first, second = accounts.invite_administrator(), accounts.invite_administrator()
    assert client.post(f"/join/{first}", NEW).url == "/"
    assert User.objects.get(email="new@example.com").is_admin
    assert [Client().get(f"/join/{link}").status_code for link in (first, second)] == [404, 404]
    assert accounts.invite_administrator() is None


def test_an_invitation_takes_a_budget_in_money_with_its_price(project, signed_in):
    lead, form = signed_in(project), {"role": "annotator", "budget": "$200"}
    assert 'name="price_per_label"' in lead.post("/p/p/team/invitations", form).text
    assert not project.invitations.exists()
    assert 'name="price_per_label"' not in lead.post("/p/p/team/invitations", form | {"price_per_label": "0.5"}).text
    assert (Project.objects.get().budget, Project.objects.get().price_per_label) == ("$200", 0.5)


def test_a_second_invitation_does_not_cap_an_uncapped_project(project, signed_in):
    page = signed_in(project).post("/p/p/team/invitations", {"role": "annotator", "budget": "none"})
    assert page.context["invite"]["budget"].value() == "none"


def test_an_invitation_asks_for_the_budget_and_works_once(project, signed_in, client):
    lead = signed_in(project)
    assert 'value="100"' in lead.get("/p/p/team/access").text
    data.load(data.pairs(500), batch="large")
    assert 'value="20%"' in lead.get("/p/p/team/access").text
    assert "is not a budget" in lead.post("/p/p/team/invitations", {"role": "annotator", "budget": "some"}).text
    link = lead.post("/p/p/team/invitations", {"role": "annotator", "budget": "30%"}).context["link"]
    assert Project.objects.get().budget == "30%"
    assert "too common" in client.post(link, NEW | {"password": "password"}).text
    assert client.post(link, NEW).url == "/p/p/label"
    assert Membership.objects.get(user__email="new@example.com").role == "annotator"
    assert Client().post(link, NEW | {"email": "late@example.com"}).status_code == 404


def test_an_old_link_is_dead_and_no_link_takes_over_an_account(project, client):
    link = f"/join/{accounts.invite(project, 'lead')}"
    accounts.user_for(NEW["email"])
    assert "already has an account" in client.post(link, NEW).text
    Invitation.objects.update(expires=timezone.now() - timedelta(seconds=1))
    assert client.get(link).status_code == 404


def test_signing_in_is_throttled(project, client):
    accounts.sign_up(accounts.find_invitation(accounts.invite(project, "lead"), joining=True), **NEW)
    right = {"login": NEW["email"], "password": NEW["password"]}
    assert Client().post("/sign-in", right).url == "/"
    for _ in range(6):
        client.post("/sign-in", right | {"password": "wrong"})
    assert "Too many" in client.post("/sign-in", right).text


def change(client, project, name, action):
    membership = project.memberships.get(user__email=f"{name}@example.com")
    return client.post(f"/p/p/team/members/{membership.pk}", {"action": action}, follow=True)


def test_a_removed_member_loses_access_but_not_their_labels(project, signed_in, api):
    lead, token = signed_in(project), api(project, "annotator-1", "annotator")
    data.work(data.annotator(project), 3)
    change(lead, project, "annotator-1", "lead")
    assert project.memberships.filter(role="lead").count() == 2
    change(lead, project, "annotator-1", "remove")
    assert token.post("/api/v1/projects/p/next").status_code == 401
    assert data.figures(project)["labels"].value == 3
    assert "needs a lead" in change(lead, project, "lead", "annotator").text
    assert "Removed annotator-1@example.com" in lead.get("/p/p/team/activity").text


def test_a_lead_resets_only_the_passwords_of_their_own_people(project, signed_in, client):
    lead, old_session = signed_in(project), signed_in(project, "mine", "annotator")
    link = change(lead, project, "mine", "password").context["link"]
    assert client.get(link.replace("/password/", "/join/")).status_code == 404
    assert client.post(link, NEW).url == "/"
    assert User.objects.get(email="mine@example.com").check_password(NEW["password"])
    assert (old_session.get("/").status_code, Client().get(link).status_code) == (302, 404)
    data.member(data.load(data.pairs(1), "other"), "mine", "lead")
    assert "do not lead" in change(lead, project, "mine", "password").text


def test_the_command_line_can_reset_any_password(project, capsys, client):
    user = data.member(project)
    call_command("password", user.email)
    assert client.post(capsys.readouterr().out.strip(), NEW).url == "/"


def test_an_archived_project_takes_no_labels_and_deleting_asks_for_its_name(project, signed_in, api):
    lead, annotator = signed_in(project), api(project, "annotator-1", "annotator")
    data.work(data.annotator(project), 2)
    lead.post("/p/p/settings/archive", {"archive": ""})
    assert "archived" in annotator.post("/api/v1/projects/p/next").json()["reason"]
    assert "Nothing was deleted" in lead.post("/p/p/settings/delete", {"name": "q"}, follow=True).text
    other = data.load(data.pairs(4), "other")
    lead.post("/p/p/settings/delete", {"name": "p"})
    assert lead.get("/p/p/").status_code == 404
    data.run_jobs()
    assert (list(Project.objects.all()), Item.stored.count(), Label.stored.count()) == ([other], 4, 0)
    User.objects.filter(email="lead@example.com").update(is_admin=True)
    assert "Deleted the project" in lead.get("/activity").text


def test_changing_a_password_signs_out_everywhere_else(project, signed_in):
    lead = data.member(project, "lead", "lead")
    lead.set_password(NEW["password"])
    lead.save()
    here, elsewhere = signed_in(project), signed_in(project)
    form = {"oldpassword": NEW["password"], "password1": "another horse 10", "password2": "another horse 10"}
    assert here.post("/password", form).url == "/"
    assert (here.get("/").status_code, elsewhere.get("/").status_code) == (200, 302)
