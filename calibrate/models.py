from django.db import models
from django.db.models import Q

from annotations.models import Project
from judges.models import Judge


class Routing(models.Model):
    """Whose uncertainty orders a project's queue, and how up to date that order is."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    judge = models.ForeignKey(Judge, models.SET_NULL, null=True, related_name="+", help_text="Null: the first judge.")
    strategy = models.CharField(max_length=20, default="entropy")
    ordered_by = models.CharField(max_length=60, blank=True, help_text="The judge and strategy last applied in full.")
    revision = models.BigIntegerField(default=-1, help_text="The project's revision when it was last routed.")
    not_before = models.DateTimeField(null=True, help_text="Spaces out the routing of a project that keeps changing.")


class Job(models.Model):
    """Background work, with the lease and progress that neither job backend keeps."""

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    handler = models.CharField(max_length=200, help_text="The dotted path of a function that takes this job.")
    key = models.CharField(max_length=200, help_text="Unfinished jobs of one handler and project differ in this.")
    arguments = models.JSONField(default=dict)
    state = models.CharField(max_length=8, choices=State, default=State.WAITING)
    attempts = models.PositiveSmallIntegerField(default=0)
    lease_until = models.DateTimeField(null=True, db_index=True, help_text="Null once the job has ended.")
    created = models.DateTimeField(auto_now_add=True)
    progress = models.TextField(blank=True)
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "handler", "key"], condition=Q(lease_until__isnull=False), name="one_unfinished_job"
            )
        ]


class UploadPart(models.Model):
    """A piece of a file that waits to be imported. It lives here so that workers need no shared disk."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    upload = models.UUIDField(db_index=True)
    file = models.PositiveSmallIntegerField()
    name = models.TextField()
    data = models.BinaryField()
    created = models.DateTimeField(auto_now_add=True)
