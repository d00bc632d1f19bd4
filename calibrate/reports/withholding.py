"""Which verdicts a lead does not see until they ask.

A verdict on an item that the lead may yet label would make their label copy the judge. A mistake in the test split,
once read, finds its way into the next prompt, which then scores too well there.
"""

from collections.abc import Collection
from functools import cached_property

from annotations.models import Project, Task, User
from annotations.models.items import split_of

UNLABELLED, TEST = REASONS = ("unlabelled", "test")
FIELDS = ("pk", "question", "wanted")
"""What `Screen.reason` takes of an item."""


class Screen:
    def __init__(self, project: Project, lead: User, revealed: Collection[str]) -> None:
        self.project, self.lead, self.revealed = project, lead, [reason for reason in REASONS if reason in revealed]

    @cached_property
    def _finished(self) -> set[int]:
        """The items that still want a label, and that the queue will not give this lead."""
        over = (Task.State.DONE, Task.State.SKIPPED, Task.State.BARRED)
        tasks = Task.objects.filter(annotator__project=self.project, annotator__user=self.lead, state__in=over)
        return set(tasks.filter(item__wanted__gt=0).values_list("item", flat=True))

    def reason(self, pk: int, question: int, wanted: int | None, *, labelled: bool) -> str | None:
        """Why the item's verdicts are held back, if they are. UNLABELLED holds back others' labels too."""
        if UNLABELLED not in self.revealed and wanted != 0 and pk not in self._finished:
            return UNLABELLED
        return TEST if TEST not in self.revealed and labelled and split_of(question) == TEST else None
