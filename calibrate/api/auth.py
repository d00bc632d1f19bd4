"""A token reaches only its own project, and only while its user belongs there."""

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from ninja.security import HttpBearer

from annotations import access, accounts
from annotations.models import ApiToken, Project, Role


class Bearer(HttpBearer):
    """Checks the project and the role before the body is read. Calls are for leads unless their router says not."""

    def __init__(self, *, leads_only: bool = True) -> None:
        super().__init__()
        self.leads_only = leads_only

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        found = accounts.find_token(token)
        if found is None or (role := access.role_in(found.project, found.user)) is None or found.project.deleting:
            return None
        if request.resolver_match and request.resolver_match.kwargs.get("project") not in (None, found.project.slug):
            raise Http404
        if self.leads_only and not found.role == role == Role.LEAD:
            raise PermissionDenied
        return found


def token_of(request: HttpRequest) -> ApiToken:
    return request.auth  # type: ignore[attr-defined]


def led_project(request: HttpRequest, slug: str) -> Project:
    """The project in the address, which `Bearer` has found to be the token's."""
    assert token_of(request).project.slug == slug
    return token_of(request).project
