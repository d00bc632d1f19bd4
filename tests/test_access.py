"""Every URL, found from the URL configuration, as someone who should not reach it."""

import re
import uuid

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver

from annotations import accounts
from annotations.models import ApiToken, Label, Membership
from calibrate.api import api as description
from tests import data

PUBLIC = {"healthz", "sign-in", "sign-out", "join/<slug:secret>", "password/<slug:secret>"}
PERSONAL = {"", "password", "no-password"}
LABELLING = {"label", "label/step", "label/<uuid:task>/differences"}
LABELLING_API = {"/projects/{project}/next", "/tasks/{task}/label", "/tasks/{task}/skip"}


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        yield from routes(pattern.url_patterns, route) if isinstance(pattern, URLResolver) else [route]


PAGES = sorted({route for route in routes(get_resolver().url_patterns) if not route.startswith("api/")})
CALLS = [
    (method, path.removeprefix("/api/v1"))
    for path, methods in description.get_openapi_schema(path_prefix="/api/v1").get("paths").items()
    for method in methods
]


@pytest.fixture
def project(db):
    project = data.load(data.pairs(3) + data.both_orders(3))
    project.task = data.take(data.annotator(project, "colleague"))
    return project


def statuses(client, route, project):
    fillers = {"project": project.slug, "int": str(project.task.item_id), "uuid": str(project.task.pk)}
    url = "/" + re.sub(r"<(?:(\w+):)?\w+>", lambda found: fillers.get(found[1], "jsonl"), route)
    answers = [client.get(url), client.post(url, {"action": "skip", "task": str(project.task.pk)}, "application/json")]
    return {answer.status_code for answer in answers} - {405}


@pytest.mark.parametrize("route", sorted(set(PAGES) - PUBLIC))
def test_pages(route, project, signed_in):
    assert statuses(Client(), route, project) == {302}
    annotator = statuses(signed_in(project, "annotator", "annotator"), route, project)
    if route in PERSONAL:
        return
    if route.startswith("p/"):
        assert statuses(signed_in(data.load(data.pairs(1), "other"), "outsider"), route, project) == {404}
    page = route.removeprefix("p/<project:slug>/")
    # The task in the address is a colleague's.
    assert annotator == ({200} if page == "label" else {404} if page in LABELLING else {403})


def call(client, method, path, project):
    """With a body that passes validation where the call has one, so that the refusal is about access."""
    url = "/api/v1" + re.sub(r"\{\w+\}", "1", path.replace("{project}", "p").replace("{task}", str(project.task.pk)))
    return client.generic(method.upper(), url, '{"values": {"overall": "tie"}}', "application/json").status_code


@pytest.mark.parametrize(("method", "path"), CALLS)
def test_api(method, path, project, api, signed_in):
    assert call(Client(), method, path, project) == 401
    assert call(signed_in(project), method, path, project) == 401
    assert call(api(data.load(data.pairs(1), "other"), "outsider"), method, path, project) == 404
    expected = 403 if path not in LABELLING_API else 200 if path.endswith("/next") else 404
    assert call(api(project, "annotator", "annotator"), method, path, project) == expected
    assert not Label.objects.exists()


def test_a_lead_reaches_no_other_projects_rows_by_id(project, signed_in):
    other = data.load(data.pairs(1), "other")
    client, item = signed_in(other), project.task.item_id
    assert client.get(f"/p/other/items/{item}").status_code == 404
    assert client.post(f"/p/other/items/{item}/second-look").status_code == 404
    assert client.post(f"/p/other/team/disputes/{item}").status_code == 404
    assert client.post(f"/p/other/team/annotators/{project.task.annotator_id}").status_code == 404
    assert client.post(f"/p/other/team/members/{project.memberships.get().pk}").status_code == 404
    assert client.get(f"/p/other/settings/criteria/{project.criteria.get().pk}").status_code == 404
    assert client.get(f"/p/other/label/{uuid.uuid4()}/differences").status_code == 404


def test_a_token_is_hashed_and_no_stronger_than_its_user(project, signed_in):
    lead = data.member(project, "lead", "lead")
    strong, weak = (accounts.issue_token(project, lead, role) for role in ("lead", "annotator"))

    def report(token):
        return Client().get("/api/v1/projects/p/report", headers={"Authorization": f"Bearer {token}"}).status_code

    assert strong not in str(list(ApiToken.objects.values()))
    assert (report(strong), report(weak)) == (200, 403)
    signed_in(project).post(f"/p/p/team/tokens/{ApiToken.objects.get(role='annotator').pk}/revoke")
    assert report(weak) == 401
    Membership.objects.filter(user=lead).update(role="annotator")
    assert report(strong) == 403


def test_forms_need_their_csrf_token_and_pages_forbid_foreign_content(project):
    client = Client(enforce_csrf_checks=True)
    client.force_login(data.member(project, "lead", "lead"))
    assert client.post("/p/p/team/tokens").status_code == 403
    assert client.post("/p/p/label/step", {"action": "renew"}, "application/json").status_code == 403
    assert "default-src 'self'" in client.get("/p/p/label").headers["Content-Security-Policy"]
