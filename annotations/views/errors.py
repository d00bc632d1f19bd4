"""Error pages, each of which says what to do."""

import re
import sys

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string


def _problem(request: HttpRequest, status: int, title: str, advice: str) -> HttpResponse:
    if request.path.startswith("/api/") or request.content_type == "application/json":
        return JsonResponse({"error": f"{title}. {advice}"}, status=status)
    # Rendered without the request, since the database behind its session may be what failed.
    return HttpResponse(render_to_string("problem.html", {"title": title, "advice": advice}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    advice = "It was malformed or too large, or used an address other than the server's CALIBRATE_URL."
    return _problem(request, 400, "The request could not be read", advice)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _problem(request, 403, "Only a lead can do this", "Ask one of the project's leads.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _problem(request, 404, "Nothing is here", "Check the address, or ask the project's lead for an invitation.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _problem(request, 403, "This page has gone stale", "Go back, reload it and try again. Cookies must be on.")


def crashed(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    if isinstance(error, OperationalError | OSError) and re.search("disk is full|No space left", str(error)):
        advice = "Nothing saved earlier is lost. Ask its administrator to free some space, then try again."
        return _problem(request, 507, "The server's disk is full", advice)
    if isinstance(error, OperationalError | InterfaceError):
        advice = "Try again in a moment. If it lasts, ask the administrator to check the database and its disk."
        return _problem(request, 503, "The database is not answering", advice)
    return _problem(request, 500, "The server failed", "Try again. If it recurs, the server's log has the cause.")
