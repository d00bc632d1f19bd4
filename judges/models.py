from django.db import models

from annotations.models import Criterion, Item, Project, Staged
from annotations.models.items import NAME_LENGTH


class Judge(Staged):
    """A source of verdicts, or a panel: a judge with no verdicts of its own, whose summaries pool its members'."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.TextField()
    members = models.JSONField(default=list, help_text="A panel's judge ids.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_judge_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def voters(self) -> list[int]:
        return self.members or [self.pk]


class Verdict(Staged):
    """One answer from a judge, never rewritten. For a pair, values and scores name the response, never the slot."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="+", db_index=False)
    judge = models.ForeignKey(Judge, models.CASCADE, related_name="+", db_constraint=False)
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    order = models.CharField(max_length=2, blank=True, help_text="ab or ba: which response was shown first.")
    sample = models.PositiveIntegerField(default=0)
    value = models.CharField(max_length=NAME_LENGTH, null=True, help_text="Null when unparsed.")  # noqa: DJ001
    score_a = models.FloatField(null=True)
    score_b = models.FloatField(null=True)
    probabilities = models.JSONField(null=True)
    rationale = models.TextField(blank=True)
    cost_usd = models.FloatField(null=True)
    digest = models.BigIntegerField(default=0, help_text="Tells an imported repeat from a contradiction.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "judge", "criterion", "order", "sample"], name="one_verdict")
        ]

    @property
    def chances(self) -> list[tuple[str, float]]:
        """The likeliest values first."""
        return sorted((self.probabilities or {}).items(), key=lambda pair: -pair[1])[:5]


class Summary(models.Model):
    """A judge's verdicts on one item and criterion, pooled by `pooling.pool`. It can always be rebuilt."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="+", db_constraint=False)
    judge = models.ForeignKey(Judge, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    value = models.CharField(max_length=NAME_LENGTH, null=True, help_text="Null with no verdict.")  # noqa: DJ001
    entropy = models.FloatField(null=True, help_text="In nats; null when nothing was parsed.")
    score = models.FloatField(null=True, help_text="The weighted score, or a pair's mean vote.")
    gap = models.FloatField(null=True, help_text="A pair's mean score difference, a minus b.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["judge", "criterion", "item"], name="one_summary")]
