from django.db import models

from annotations.models.projects import Project


class Rubric(models.Model):
    """A version of the guidelines and criteria that a later one has replaced. The present one is the project's own."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rubrics")
    number = models.PositiveIntegerField()
    guidelines = models.TextField(blank=True)
    criteria = models.JSONField()
    ended = models.DateTimeField(auto_now_add=True)
    figures = models.JSONField(null=True, help_text="The report as it stood, if calibration then started afresh.")

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_rubric_a_number")]


class Event(models.Model):
    """Who changed, exported or deleted what. It outlives its project, and never holds an item's texts."""

    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="events")
    actor = models.CharField(max_length=254, blank=True, help_text="An email address; empty for the command line.")
    text = models.TextField()
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
