"""The gold labels: what people settled on, beside the item that they saw. No verdict is ever among them."""

from collections.abc import Iterator
from typing import Any

from annotations import db, human_labels
from annotations.models import Batch, Criterion, Item, Project
from annotations.texts import Texts

_LABEL_FIELDS = ["batch", "criterion", "label", "annotators", "agreement"]


class Gold:
    """One row an item and criterion, in order of import. Disputed labels stay out until they are settled."""

    def __init__(self, project: Project, batch: Batch | None = None) -> None:
        self.project = project
        self._labels = []
        self.disputed = self.size = 0
        for criterion in Criterion.objects.filter(project=project):
            said = human_labels.by_item(criterion, human_labels.current_labels(criterion, batch))
            settled = {item: label for item, label in said.items() if not label.disputed}
            self._labels.append((criterion.name, criterion.scale, settled))
            self.size += len(settled)
            self.disputed += len(said) - len(settled)
        sides = ("_a", "_b") if project.pairs else ("",)
        self._responses, self._models = ([f"{field}{side}" for side in sides] for field in ("response", "model"))
        self._fixed = ["id", "prompt", *self._responses, *self._models, "context", "reference", "category", "group"]

    @property
    def columns(self) -> list[str]:
        return [*self._fixed, *map(self._own_name, self.project.extra_fields), *_LABEL_FIELDS]

    def _own_name(self, extra_field: str) -> str:
        return f"item_{extra_field}" if extra_field in self._fixed or extra_field in _LABEL_FIELDS else extra_field

    def __iter__(self) -> Iterator[dict[str, Any]]:
        batches = dict(Batch.objects.filter(project=self.project).values_list("pk", "name"))
        for chunk in db.chunks(sorted({item for _, _, settled in self._labels for item in settled}), 500):
            items = Item.stored.filter(pk__in=chunk).order_by("pk")
            for pk, key, batch, category, body, *models in items.values_list(
                "pk", "key", "batch", "category", "content__body", "model_a", "model_b"
            ):
                fields = self._item_fields(key, Texts.load(body), models, category) | {"batch": batches[batch]}
                for name, scale, settled in self._labels:
                    if (label := settled.get(pk)) and label.value is not None:
                        yield fields | {
                            "criterion": name,
                            "label": scale.typed(label.value),
                            "annotators": len(label.votes),
                            "agreement": round(label.votes.count(label.value) / len(label.votes), 4),
                        }

    def _item_fields(self, key: str, texts: Texts, models: list[str], category: str) -> dict[str, Any]:
        optional: dict[str, Any] = dict(zip(self._models, models, strict=False))
        optional |= {"context": texts.context, "reference": texts.reference, "category": category, "group": texts.group}
        return (
            {"id": key, "prompt": texts.prompt}
            | dict(zip(self._responses, texts.responses, strict=True))
            | {name: value or None for name, value in optional.items()}
            | {self._own_name(name): value for name, value in texts.extra.items()}
        )
