"""What the audit pages share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.http import HttpRequest

from annotations.errors import InputError
from annotations.models import Criterion
from calibrate.audits import subjects
from calibrate.web.scope import Scope
from judges import versions
from judges.models import Version


def context_of(scope: Scope, page: str) -> dict[str, Any]:
    return {"project": scope.project, "scope": scope, "tab": "judges", "page": page}


def subject_of(request: HttpRequest, scope: Scope) -> tuple[Version, Criterion]:
    """For a request that spends money, where an unknown name must not fall back on the active judge."""
    judge = subjects.judge(scope.project, request.GET.get("judge"))
    return versions.named(scope.project, judge.name), subjects.criterion(scope.project, request.GET.get("criterion"))


def cap_of(request: HttpRequest) -> float | None:
    text = request.POST.get("max_cost", "").strip().removeprefix("$")
    try:
        return float(text) if text else None
    except ValueError:
        raise InputError("The cap must be an amount of dollars, such as 5 or 0.50.") from None


@contextmanager
def telling(request: HttpRequest) -> Iterator[None]:
    """Shows a refusal on the next page."""
    try:
        yield
    except InputError as error:
        messages.error(request, str(error))
