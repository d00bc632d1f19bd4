from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import include, path

import annotations.urls
from calibrate import api
from calibrate.web import audits, disputes, gold, imports, items, judges, members, overview, results, settings, team


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return HttpResponse("ok", content_type="text/plain")


tabs = [overview, items, judges, audits, results, team, disputes, members, gold, imports, settings]

urlpatterns = [
    *annotations.urls.urlpatterns,
    path("api/v1/", api.urls()),
    path("healthz", health),
    path("activity", team.server_activity, name="server_activity"),
    path("new", settings.new_project, name="new_project"),
    *(path("p/<project:slug>/", include(tab)) for tab in tabs),
]

handler400 = "annotations.views.errors.bad_request"
handler403 = "annotations.views.errors.forbidden"
handler404 = "annotations.views.errors.not_found"
handler500 = "annotations.views.errors.crashed"
