from django.db import models
from django.db.models import Q

from annotations.models import Project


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
