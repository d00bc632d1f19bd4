"""A judge's report card."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from calibrate.web.scope import Scope


@require_GET
def report_card(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    return render(request, "audits/card.html", {"project": scope.project, "scope": scope, "tab": "judges"})


urlpatterns = [path("report-card", report_card, name="report_card")]
