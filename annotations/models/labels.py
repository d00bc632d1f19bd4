import uuid

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotations.models.accounts import User
from annotations.models.items import NAME_LENGTH, Criterion, Item
from annotations.models.projects import Project, Staged


class Annotator(models.Model):
    """Whoever gave a label: an account, or a name in an imported file."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="annotators")
    name = models.CharField(max_length=NAME_LENGTH)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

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

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    item = models.ForeignKey(Item, models.CASCADE, related_name="tasks", db_index=False)
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="tasks")
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    swapped = models.BooleanField(help_text="Response b was shown first.")
    served = models.DateTimeField()
    expires = models.DateTimeField(null=True, help_text="Null once the task is done or skipped.")
    note = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "annotator"], name="one_task_an_item")]
        indexes = [models.Index(fields=["annotator", "expires"], name="task_leases")]


class Label(Staged):
    """Never rewritten: a changed or undone label stays, with `current` false."""

    class Source(models.TextChoices):
        QUEUE = "queue"
        CHOSEN = "chosen", "imported"
        RANDOM = "random", "imported random sample"

    item = models.ForeignKey(Item, models.CASCADE, related_name="labels")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="labels")
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="labels")
    value = models.CharField(max_length=NAME_LENGTH)
    source = models.CharField(max_length=8, choices=Source)
    seconds = models.FloatField(null=True)
    current = models.BooleanField(default=True)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["item", "criterion", "annotator"], condition=Q(current=True), name="one_current_label"
            )
        ]
