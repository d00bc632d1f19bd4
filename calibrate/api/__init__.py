"""The REST API. Each call is thin, over the functions that pages and commands use."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from annotations.errors import InputError
from calibrate.api import audits, data, gold, judges, labelling, projects, results
from calibrate.api.auth import Bearer

api = NinjaAPI(title="Calibrate", version="1", auth=Bearer(), docs_url=None, urls_namespace="api")
for module in (labelling, data, projects, judges, audits, results, gold):
    api.add_router("", module.router)


def _refuse(request: HttpRequest, error: Any) -> HttpResponse:
    match error:
        case AuthenticationError():
            status, text = 401, "Send a valid token, as Authorization: Bearer TOKEN. `calibrate token` makes one."
        case PermissionDenied():
            status, text = 403, "This needs a token with the lead role."
        case Http404():
            status, text = 404, "Nothing is here for this token. Check the project's name and the id."
        case ValidationError():
            status, text = 422, " ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors[:5])
        case _:
            status, text = getattr(error, "status_code", 422), str(error)
    return JsonResponse({"error": text}, status=status)


for refusal in (AuthenticationError, PermissionDenied, Http404, ValidationError, HttpError, InputError):
    api.add_exception_handler(refusal, _refuse)


def urls() -> Any:
    """Tokens, not sessions, guard these."""
    found = api.urls
    for pattern in found[0]:
        assert pattern.callback
        login_not_required(pattern.callback)
    return found
