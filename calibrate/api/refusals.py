"""Every refusal is `{"error": "what to do"}`."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from ninja.errors import AuthenticationError, HttpError, ValidationError

from annotations.errors import InputError, quoted

KINDS = (AuthenticationError, PermissionDenied, Http404, ValidationError, HttpError, InputError)
_SEE = "/api/v1/docs describes every call."


def refuse(request: HttpRequest, error: Any) -> HttpResponse:
    match error:
        case AuthenticationError():
            status, text = 401, "Send a valid token, as Authorization: Bearer TOKEN. `calibrate token` makes one."
        case PermissionDenied():
            status, text = 403, "This needs a token with the lead role. `calibrate token --role lead` makes one."
        case Http404():
            status, text = 404, "Nothing is here for this token. Check the project's name and the id."
        case ValidationError():
            status, text = 422, " ".join([*map(_fault, error.errors[:5]), _SEE])
        case HttpError() if isinstance(error.__cause__, ValueError) and error.status_code == 400:
            status, text = 400, f"The body cannot be read ({error.__cause__}). Send a JSON object."
        case _:
            status, text = getattr(error, "status_code", 422), str(error)
    return JsonResponse({"error": text}, status=status)


def _fault(fault: dict[str, Any]) -> str:
    """Ninja's path to a field of the body passes through the name of the view's argument, which no caller knows."""
    source, *path = map(str, fault["loc"])
    field = quoted(".".join(path[source == "body" :]) or source)
    if fault["type"] == "extra_forbidden":
        return f"This call has no field {field}."
    return f"{field} is missing." if fault["type"] == "missing" else f"{field}: {fault['msg']}."


@csrf_exempt
def no_such_call(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"error": f"There is no such call. Check the address: {_SEE}"}, status=404)


def explaining_methods(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def explained(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = view(request, *args, **kwargs)
        if response.status_code != 405:
            return response
        allowed = response["Allow"]
        return JsonResponse({"error": f"Use {allowed} for this call."}, status=405, headers={"Allow": allowed})

    return explained


def check_query(request: HttpRequest, paths: dict[str, Any]) -> None:
    """A parameter that was passed over, such as a misspelt `batch`, would give a sound answer to another question.

    `paths` is that part of the OpenAPI description.
    """
    assert request.resolver_match and request.method
    path = "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", request.resolver_match.route)
    call = paths[path][request.method.lower()]
    known = [parameter["name"] for parameter in call["parameters"] if parameter["in"] == "query"]
    if stray := [name for name in request.GET if name not in known]:
        advice = f"It takes: {', '.join(known)}." if known else "It takes none."
        body = " Other settings go in the body." * ("requestBody" in call)
        raise InputError(f"This call has no query parameter {quoted(stray[0])}. {advice}{body}")
