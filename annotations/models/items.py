from functools import cached_property
from typing import Any

from django.db import models
from django.db.models import Q

from annotations.models.projects import Project, Staged
from annotations.scales import Kind, Scale
from annotations.texts import Texts

NAME_LENGTH = 255
SPLITS = ("dev", "test")


def is_dev(question: Any) -> Any:
    """Of one question or an array. Half are in each split for good, so their items stay together in every batch."""
    return question % 2 == 0


def split_of(question: int) -> str:
    return "dev" if is_dev(question) else "test"


class Criterion(Staged):
    project = models.ForeignKey(Project, models.CASCADE, related_name="criteria")
    name = models.CharField(max_length=NAME_LENGTH)
    kind = models.CharField(max_length=12, choices=[(kind.value, kind.value) for kind in Kind])
    values = models.JSONField()
    declared = models.BooleanField(default=False, help_text="A lead chose the scale, so no import may widen it.")
    question = models.TextField(blank=True)
    levels = models.JSONField(default=dict, help_text="What each value means.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_criterion_a_name")]

    @property
    def scale(self) -> Scale:
        return Scale(Kind(self.kind), tuple(self.values))

    @property
    def described_levels(self) -> list[tuple[str, str]]:
        return [(value, self.levels[value]) for value in self.values if value in self.levels]


class Batch(Staged):
    """A named set of items with a queue and a budget of its own. The counters change under the project's lock."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="batches")
    name = models.CharField(max_length=NAME_LENGTH)
    size = models.PositiveIntegerField(default=0)
    turns = models.PositiveIntegerField(default=0, help_text="How many items the queue has picked.")
    tasks_done = models.PositiveIntegerField(default=0)
    seconds = models.FloatField(default=0)
    judge_cost = models.FloatField(default=0, db_default=0, help_text="Dollars that judge runs have spent on it.")
    precise = models.BooleanField(default=False, help_text="The accuracy interval has been narrow, so audit less.")

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_batch_a_name")]


class Item(Staged):
    """What the queue and the figures need of an item. Its texts are in `Content`, to keep these rows small."""

    class Standing(models.TextChoices):
        FIRM = "firm"  # Ruled on, or unanimous among two or more: fit to check annotators against.
        DIVIDED = "divided"  # People disagree, but a plurality decides.
        DISPUTED = "disputed"  # Waits for a lead: no plurality, flagged, or skipped with no label.

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="items")
    key = models.CharField(max_length=NAME_LENGTH, help_text="The id that the user gave it.")
    digest = models.BigIntegerField()
    question = models.BigIntegerField(help_text="A hash of the item's group, or else of its prompt.")
    category = models.CharField(max_length=NAME_LENGTH, blank=True)
    model_a = models.CharField(max_length=NAME_LENGTH, blank=True, help_text="Also the model of a lone response.")
    model_b = models.CharField(max_length=NAME_LENGTH, blank=True)
    length_a = models.PositiveIntegerField()
    length_b = models.PositiveIntegerField(null=True)

    u = models.FloatField(help_text="Orders the random audit.")
    v = models.FloatField(help_text="Breaks ties of priority.")
    priority = models.FloatField(null=True, help_text="Null keeps the item out of the queue.")
    turn = models.PositiveIntegerField(null=True, help_text="The batch's turn at which the queue picked it.")
    claim = models.PositiveIntegerField(null=True, help_text="The turn at which the targeted walk reached it.")
    wanted = models.PositiveSmallIntegerField(null=True, help_text="Labels still to collect; null while fresh.")
    asked = models.PositiveSmallIntegerField(db_default=0, help_text="How many labels a lead has asked for.")
    standing = models.CharField(max_length=8, choices=Standing, db_default="")
    purged = models.BigIntegerField(db_default=0, help_text="The number of the purge that erased its texts, or 0.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "key"], name="one_item_a_key")]
        indexes = [
            models.Index(
                fields=["batch", "u"], condition=Q(wanted__isnull=True, priority__isnull=False), name="item_fresh"
            ),
            models.Index(
                fields=["batch", "-priority", "v"],
                condition=Q(claim__isnull=True, priority__isnull=False),
                name="item_unclaimed",
            ),
            models.Index(fields=["batch", "turn"], condition=Q(wanted__gt=0), name="item_unfinished"),
            models.Index(fields=["standing", "batch", "v"], condition=Q(standing__gt=""), name="item_standing"),
        ]

    @property
    def split(self) -> str:
        return split_of(self.question)


class Content(models.Model):
    """Written and deleted in the same transaction as its item, so the database need not check that the item exists."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="content", db_constraint=False)
    body = models.TextField()

    @cached_property
    def texts(self) -> Texts:
        return Texts.load(self.body)
