"""The REST API. Each call is thin, over the functions that pages and commands use."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest
from django.urls import path, re_path
from django.views.generic import RedirectView
from ninja import NinjaAPI

from calibrate.api import audits, data, gold, judges, labelling, projects, refusals, results
from calibrate.api.auth import Bearer
from calibrate.api.manual import Manual


@cache
def _paths() -> dict[str, Any]:
    return api.get_openapi_schema()["paths"]


def _strict_query(call: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(call)
    def checked(request: HttpRequest, **arguments: Any) -> Any:
        if request.GET:
            refusals.check_query(request, _paths())
        return call(request, **arguments)

    return checked


api = NinjaAPI(title="Calibrate", version="1", auth=Bearer(), docs=Manual(), urls_namespace="api")
api.add_decorator(_strict_query)
for module in (data, judges, labelling, projects, audits, results, gold):
    api.add_router("", module.router)
for kind in refusals.KINDS:
    api.add_exception_handler(kind, refusals.refuse)


def urls() -> Any:
    """Tokens, not sessions, guard these."""
    patterns, *names = api.urls
    patterns = [path("", RedirectView.as_view(url="docs")), *patterns, re_path("", refusals.no_such_call)]
    for pattern in patterns:
        assert pattern.callback
        pattern.callback = login_not_required(refusals.explaining_methods(pattern.callback))
    return (patterns, *names)
