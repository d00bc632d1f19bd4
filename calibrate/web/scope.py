"""The batch, judge and criterion that a lead's page is about, as its address says."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse

from annotations import access
from annotations.models import Batch, Criterion, Project
from calibrate.routing.choices import active_judge
from judges.models import Judge


@dataclass(frozen=True)
class Scope:
    project: Project
    batches: list[Batch]
    judges: list[Judge]
    criteria: list[Criterion]
    batch: Batch | None
    judge: Judge | None
    criterion: Criterion | None

    @classmethod
    def of(cls, request: HttpRequest, slug: str) -> "Scope":
        """For a lead only. An absent or unknown name gives all batches, the active judge, the first criterion."""
        project, asked = access.led_project(request, slug), request.GET.get
        batches = list(Batch.objects.filter(project=project, size__gt=0))
        judges = list(Judge.objects.filter(project=project))
        criteria = list(Criterion.objects.filter(project=project))
        return cls(
            project,
            batches,
            judges,
            criteria,
            next((batch for batch in batches if batch.name == asked("batch")), None),
            next((judge for judge in judges if judge.name == asked("judge")), None) or active_judge(project),
            next((c for c in criteria if c.name == asked("criterion")), criteria[0] if criteria else None),
        )

    @property
    def batch_name(self) -> str:
        return self.batch.name if self.batch else ""

    @property
    def has_choices(self) -> bool:
        return max(len(self.batches), len(self.judges), len(self.criteria)) > 1

    def query(self, **more: object) -> str:
        chosen = {"batch": self.batch, "judge": self.judge, "criterion": self.criterion}
        return urlencode({key: value.name for key, value in chosen.items() if value} | more)

    def url(self, page: str, **more: object) -> str:
        return f"{reverse(page, args=[self.project.slug])}?{self.query(**more)}"
