import uuid

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotations.models.accounts import User
from annotations.models.items import NAME_LENGTH, Batch, Criterion, Item
from annotations.models.projects import Project, Staged


class Annotator(models.Model):
    """Whoever gave a label: an account, or a name in an imported file."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="annotators")
    name = models.CharField(max_length=NAME_LENGTH)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    active = models.BooleanField(default=False, help_text="Has asked for work, and is still on the team.")
    set_aside = models.BooleanField(default=False, help_text="Their labels count for nothing, until this is undone.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "user"], name="one_annotator_an_account"),
            models.UniqueConstraint(fields=["project", "name"], condition=Q(user=None), name="one_annotator_a_name"),
        ]


class Task(models.Model):
    """One person's turn at one item. While it is open and unexpired, it is their lease on it."""

    class State(models.TextChoices):
        OPEN = "open"
        DONE = "done"
        SKIPPED = "skipped"
        BARRED = "barred"  # They can no longer label this item blind, or its texts are gone.
        RETIRED = "retired"  # From before a fresh start.

    class Purpose(models.TextChoices):
        """Each is also the source of the labels that it gives."""

        QUEUE = "queue"
        REVIEW = "review"
        CHECK = "check"
        PRACTICE = "practice"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    item = models.ForeignKey(Item, models.CASCADE, related_name="tasks", db_index=False)
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="tasks")
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="+", db_index=False, help_text="Whose budget pays.")
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    purpose = models.CharField(max_length=8, choices=Purpose, default=Purpose.QUEUE)
    rubric = models.PositiveIntegerField(help_text="The project's when this was served.")
    swapped = models.BooleanField(help_text="Response b was shown first.")
    served = models.DateTimeField()
    expires = models.DateTimeField(null=True, help_text="Null once the task is done or skipped.")
    note = models.TextField(blank=True)
    flagged = models.BooleanField(default=False, help_text="The annotator wants a lead to look at the item.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "annotator"], name="one_task_an_item")]
        indexes = [models.Index(fields=["annotator", "expires"], name="task_leases")]

    @property
    def counts(self) -> bool:
        """Whether its label is one of the item's. Checks and practice only measure the annotator."""
        return self.purpose in (self.Purpose.QUEUE, self.Purpose.REVIEW)


class Label(Staged):
    """Never rewritten: a changed or undone label stays, with `current` false. Checks and practice never have it."""

    class Source(models.TextChoices):
        QUEUE = "queue"
        CHOSEN = "chosen", "imported"
        RANDOM = "random", "imported random sample"
        REVIEW = "review", "second opinion"
        RULING = "ruling", "lead's ruling"
        CORRECTION = "correction", "lead's correction, made after seeing the verdict"
        CHECK = "check", "check item"
        PRACTICE = "practice", "practice"

    BY_LEAD = (Source.RULING, Source.CORRECTION)
    """These override the votes, and the later in this order overrides the earlier."""
    AFTER_VERDICT = (Source.REVIEW, Source.CORRECTION)
    """These exist because a lead saw the judge disagree, so they can only flatter it."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="labels")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="labels")
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="labels")
    value = models.CharField(max_length=NAME_LENGTH)
    source = models.CharField(max_length=10, choices=Source)
    seconds = models.FloatField(null=True)
    current = models.BooleanField(default=True)
    retired = models.BooleanField(db_default=False, help_text="Given before the rubric's meaning changed.")
    rubric = models.PositiveIntegerField(null=True, help_text="The version that the annotator saw; null if imported.")
    swapped = models.BooleanField(null=True, help_text="Response b was shown first; null if imported.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["item", "criterion", "annotator"],
                condition=Q(current=True) & ~Q(source__in=("ruling", "correction")),
                name="one_current_label",
            )
        ]
