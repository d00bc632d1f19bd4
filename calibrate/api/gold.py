"""Gold labels."""

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Router

from annotations import projects
from calibrate.api import auth
from calibrate.files import exports
from calibrate.gold import Gold

router = Router(tags=["Gold sets"])


@router.get("/projects/{project}/export")
def export(request: HttpRequest, project: str, format: str = "jsonl", batch: str = "") -> StreamingHttpResponse:
    """The gold labels, as for `calibrate export`."""
    found = auth.led_project(request, project)
    return exports.download(Gold(found, projects.find_batch(found, batch)), format)
