from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotations.models import Project
from annotations.models.items import NAME_LENGTH


class GoldSet(models.Model):
    """Gold labels as they stood at one moment. Its JSON is kept as text, which no database reorders."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=80)
    created = models.DateTimeField(default=timezone.now)
    lease_until = models.DateTimeField(null=True, help_text="Null once it is frozen. Until then nobody sees it.")
    sha256 = models.CharField(max_length=64, blank=True, help_text="Of its rows' lines: the JSONL download.")
    card = models.TextField(blank=True, help_text="A `goldsets.card.Card`, in JSON.")
    names = models.TextField(blank=True, help_text="The name behind each pseudonym, in JSON.")
    withdrawn = models.DateTimeField(null=True)
    reason = models.TextField(blank=True, help_text="Why it was withdrawn.")

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["project", "name"], condition=Q(lease_until=None), name="one_gold_set_a_name"
            )
        ]


class GoldRow(models.Model):
    """One line of a set's JSONL, kept whole so that no later release can spell it differently."""

    gold_set = models.ForeignKey(GoldSet, models.CASCADE, related_name="rows", db_index=False)
    position = models.PositiveIntegerField()
    item = models.BigIntegerField(db_index=True, help_text="Not a foreign key: the set outlives changes to items.")
    criterion = models.CharField(max_length=NAME_LENGTH)
    label = models.CharField(max_length=NAME_LENGTH)
    line = models.TextField(help_text="Empty once the item is purged.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["gold_set", "position"], name="one_gold_row_a_position")]


class UnfinishedPurge(models.Model):
    """Stands while a purge runs, so that the next one finishes the work if this one dies."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")


class Bundle(models.Model):
    """Where a study has written this project's texts."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    folder = models.TextField(unique=True)
