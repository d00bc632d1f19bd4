"""The worker's periodic step. The lower apps never call up, so this is how their changes get noticed."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from annotations.models import Intake, Project
from calibrate import jobs
from calibrate.models.jobs import Job
from calibrate.models.routing import Routing
from calibrate.models.uploads import UploadPart

INTERVAL = 2.0
KEEP_ENDED_JOBS = timedelta(days=1)


def step() -> None:
    now = timezone.now()
    jobs.revive()
    routing = Routing.objects.filter(project=OuterRef("pk"))
    settled = routing.filter(Q(revision=OuterRef("revision")) | Q(not_before__gt=now))
    dropped = Intake.objects.filter(project=OuterRef("pk"), lease_until__lt=now).exclude(state=Intake.State.ROUTED)
    for project in Project.objects.filter(~Exists(settled) | Exists(dropped)):
        jobs.start(project, "calibrate.routing.refresh.route_job")


def tidy() -> None:
    old = timezone.now() - KEEP_ENDED_JOBS
    Job.objects.filter(lease_until=None, created__lt=old).delete()
    DBTaskResult.objects.filter(finished_at__isnull=False).delete()
    UploadPart.objects.filter(created__lt=old - timedelta(days=6)).delete()
