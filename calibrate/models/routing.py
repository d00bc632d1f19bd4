from django.db import models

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
