from django.db import models

from annotations.models import Criterion, Project
from judges.models import Judge


class Routing(models.Model):
    """Whose uncertainty orders a project's queue, and how up to date that order is."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    judge = models.ForeignKey(Judge, models.SET_NULL, null=True, related_name="+", help_text="Null: the first judge.")
    strategy = models.CharField(max_length=20, default="learned")
    ordered_by = models.CharField(max_length=60, blank=True, help_text="The judge and strategy last applied in full.")
    revision = models.BigIntegerField(default=-1, help_text="The project's revision when it was last routed.")
    not_before = models.DateTimeField(null=True, help_text="Spaces out the routing of a project that keeps changing.")
    learned_at = models.PositiveIntegerField(default=0, help_text="Items labelled when the learner last set the order.")
    learned_from = models.CharField(max_length=64, blank=True, help_text="A digest of the evidence that it then had.")


class Fit(models.Model):
    """What the `learned` strategy last made of one criterion. It can always be rebuilt."""

    criterion = models.OneToOneField(Criterion, models.CASCADE, primary_key=True, related_name="+")
    judge = models.ForeignKey(Judge, models.CASCADE, related_name="+")
    learned_from = models.CharField(max_length=64, help_text="A digest of the evidence.")
    label_rows = models.PositiveIntegerField(help_text="With the sum of their ids, tells whether labels have changed.")
    label_sum = models.BigIntegerField()
    label_last = models.BigIntegerField(default=0, help_text="The greatest of their ids: later labels are new.")

    labels = models.PositiveIntegerField(help_text="The items that it was cross-validated on.")
    fixed = models.PositiveIntegerField(help_text="Those on which only the prediction was right.")
    broken = models.PositiveIntegerField(help_text="Those on which only the judge was right.")
    applied = models.BooleanField()
    lessons = models.JSONField(default=list)
    changed = models.PositiveIntegerField(help_text="The unlabelled items whose verdict it overrides.")
    items = models.BinaryField(help_text="The overridden items' ids, ascending, as little-endian 64-bit integers.")
    predictions = models.BinaryField(help_text="A byte for each: a position in `values`.")
    values = models.JSONField()
