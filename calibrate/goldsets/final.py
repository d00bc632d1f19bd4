"""Every item's final verdict and where it came from. Most are a model's, so this is no gold set."""

from collections.abc import Iterator

from annotations import db, human_labels, projects
from annotations.errors import InputError
from annotations.human_labels import HumanLabel
from annotations.models import Item, Project
from annotations.models.items import split_of
from calibrate.gold import Filters, ItemFields, Row, Rubric, Table, chosen_criteria
from calibrate.routing.choices import active_judge
from judges.models import Summary

_FIELDS = ["batch", "split", "criterion", "final_verdict", "source", "disputed", "judge_name", "judge_verdict"]
_FIELDS += ["entropy", "purged"]


class Final(Table):
    """People's label where there is one, or else the active judge's verdict, corrected where routing has learned to."""

    noun = "final verdicts"

    def __init__(self, project: Project, filters: Filters) -> None:
        from calibrate.routing import corrections  # NumPy stays out of start-up.

        filters.check()
        if filters.categories or filters.min_agreement or filters.min_annotators:
            raise InputError("Final verdicts can be narrowed only by batch, criterion and split.")
        self.title, self._split, self._judge = f"{project.slug}-final", filters.split, active_judge(project)
        batch = projects.find_batch(project, filters.batch)
        self._items = Item.objects.filter(batch=batch) if batch else Item.objects.filter(batch__project=project)
        self._criteria = chosen_criteria(project, filters.criteria)
        self._said = [human_labels.by_item(c, human_labels.current_labels(c, batch)) for c in self._criteria]
        self._corrected = [corrections.applied(c, self._judge) if self._judge else {} for c in self._criteria]
        self._fields = ItemFields(project, _FIELDS)
        self.columns, self.rubrics = self._fields.columns, [Rubric.of(criterion) for criterion in self._criteria]

    def __iter__(self) -> Iterator[Row]:
        items = self._items.values_list("pk", "question").iterator(20_000)
        ids = sorted(pk for pk, question in items if self._split in ("", split_of(question)))
        scales = [criterion.scale for criterion in self._criteria]
        for chunk in db.chunks(ids):
            purged = set(Item.stored.filter(pk__in=chunk, purged__gt=0).values_list("pk", flat=True))
            summaries = Summary.objects.filter(judge=self._judge, criterion__in=self._criteria, item__in=chunk)
            rows = summaries.values_list("item", "criterion", "value", "entropy")
            judged = {(item, criterion): (value, entropy) for item, criterion, value, entropy in rows}
            for pk, fields in self._fields.read(chunk):
                for number, (criterion, scale) in enumerate(zip(self._criteria, scales, strict=True)):
                    verdict, entropy = judged.get((pk, criterion.pk), (None, None))
                    label = self._said[number].get(pk)
                    final, source = _decide(label, self._corrected[number].get(pk), verdict)
                    yield fields | {
                        "criterion": criterion.name,
                        "final_verdict": None if final is None else scale.typed(final),
                        "source": source,
                        "disputed": bool(label and label.disputed),
                        "judge_name": self._judge.name if self._judge else "",
                        "judge_verdict": None if verdict is None else scale.typed(verdict),
                        "entropy": entropy,
                        "purged": pk in purged,
                    }


def _decide(label: HumanLabel | None, corrected: str | None, verdict: str | None) -> tuple[str | None, str]:
    if label and label.value is not None:
        return label.value, "ruling" if label.ruled else "people"
    if corrected is not None and corrected != verdict:
        return corrected, "prediction"
    return verdict, "none" if verdict is None else "judge"
