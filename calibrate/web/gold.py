"""The Gold sets tab."""

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from calibrate.files import exports
from calibrate.gold import Gold
from calibrate.web.scope import Scope


@require_GET
def page(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    context = {"project": scope.project, "scope": scope, "tab": "gold", "gold": Gold(scope.project, scope.batch)}
    return render(request, "gold.html", context | {"formats": exports.FORMATS})


@require_GET
def download(request: HttpRequest, slug: str, format: str) -> StreamingHttpResponse:
    scope = Scope.of(request, slug)
    if format not in exports.FORMATS or request.GET.get("batch", "") != scope.batch_name:
        raise Http404
    return exports.download(Gold(scope.project, scope.batch), format)


urlpatterns = [path("gold", page, name="gold"), path("gold.<slug:format>", download, name="gold_download")]
