from secrets import token_hex
from typing import ClassVar, Self, TypeVar

from django.db import models
from django.db.models import Q


def new_seed() -> str:
    return token_hex(16)


class Project(models.Model):
    slug = models.CharField(max_length=80, unique=True)
    name = models.CharField(max_length=120)
    created = models.DateTimeField(auto_now_add=True)
    seed = models.CharField(max_length=32, default=new_seed, help_text="Keys each item's random numbers.")
    revision = models.BigIntegerField(default=0, help_text="Rises with every change that can move a figure.")
    archived = models.BooleanField(default=False)
    deleting = models.BooleanField(default=False, help_text="Hidden from everyone while a job removes it.")
    simulated = models.BooleanField(default=False)
    pairs = models.BooleanField(null=True, help_text="Whether items hold two responses; unknown until one arrives.")

    guidelines = models.TextField(blank=True)
    rubric = models.PositiveIntegerField(default=1, help_text="The present version of guidelines and criteria.")
    fresh_from = models.PositiveIntegerField(default=1, help_text="Labels given under earlier versions are retired.")
    extra_fields = models.JSONField(default=list, help_text="The names of the items' other fields.")
    shown_fields = models.JSONField(default=list, help_text="Those of them that annotators see.")

    budget = models.CharField(max_length=40, blank=True, help_text="As `Budget` writes it; empty for no cap.")
    audit_share = models.FloatField(null=True, help_text="Null follows `schedule.default_share`.")
    labels_per_item = models.PositiveSmallIntegerField(default=1)
    overlap = models.FloatField(default=0.1)
    check_share = models.FloatField(default=0, help_text="The share of tasks that are hidden check items.")
    practice = models.PositiveSmallIntegerField(default=0, help_text="How many items a newcomer practises on.")
    price_per_label = models.FloatField(null=True)
    hourly_rate = models.FloatField(null=True)

    def __str__(self) -> str:
        return self.name


class Intake(models.Model):
    """One arrival of data. Its rows are written in short transactions, and appear together when it is published."""

    class State(models.TextChoices):
        STAGING = "staging"
        PUBLISHED = "published"
        ROUTED = "routed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="intakes")
    state = models.CharField(max_length=10, choices=State, default=State.STAGING, db_index=True)
    lease_until = models.DateTimeField()
    created = models.DateTimeField(auto_now_add=True)
    report = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project"], condition=Q(state="staging"), name="one_staging_intake")
        ]


Row = TypeVar("Row", bound=models.Model)


class PublishedManager(models.Manager[Row]):
    def get_queryset(self) -> models.QuerySet[Row]:
        return super().get_queryset().exclude(intake__in=Intake.objects.filter(state=Intake.State.STAGING))


class Staged(models.Model):
    """A row that an import can write. `objects` hides it until the import is published; `stored` does not."""

    intake = models.ForeignKey(Intake, models.CASCADE, null=True, related_name="+", db_constraint=False)

    objects: ClassVar[PublishedManager[Self]] = PublishedManager()
    stored: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        abstract = True
