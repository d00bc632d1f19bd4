"""Fetching is checking: a token reaches only its own project, and only while its user belongs there."""

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from ninja.security import HttpBearer

from annotations import access, accounts
from annotations.models import ApiToken, Project, Role


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        found = accounts.find_token(token)
        return found if found and access.role_in(found.project, found.user) else None


def token_of(request: HttpRequest) -> ApiToken:
    return request.auth  # type: ignore[attr-defined]


def member_project(request: HttpRequest, slug: str) -> Project:
    if token_of(request).project.slug != slug:
        raise Http404
    return token_of(request).project


def led_project(request: HttpRequest, slug: str) -> Project:
    project, token = member_project(request, slug), token_of(request)
    if not token.role == access.role_in(project, token.user) == Role.LEAD:
        raise PermissionDenied
    return project
