from django.db import models

from annotations.models import Batch, Criterion, Project
from judges.models import Judge


class Auditing(models.Model):
    """What a lead has chosen for a project's audits."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    families = models.JSONField(default=dict, help_text="Model and judge names whose suggested family was changed.")
    reference = models.ForeignKey(
        Batch, models.SET_NULL, null=True, related_name="+", help_text="The batch on which scales are spliced."
    )


class Trial(models.Model):
    """A revised judge, tried against the one that it would replace."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    base = models.ForeignKey(Judge, models.CASCADE, related_name="+")
    candidate = models.ForeignKey(Judge, models.CASCADE, related_name="+")
    test_use = models.PositiveIntegerField(null=True, help_text="Which use of the project's test split scored it.")
    promoted = models.DateTimeField(null=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["base", "candidate"], name="one_trial")]


class Probe(models.Model):
    """What a judge made of doctored items. Only figures and item ids are kept: no text, and no verdict."""

    judge = models.ForeignKey(Judge, models.CASCADE, related_name="+")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=20)
    finding = models.JSONField(help_text="A `findings.Finding`.")
    cost_usd = models.FloatField(null=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
