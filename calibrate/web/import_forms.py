"""The forms of the upload page and of its preview."""

import re
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import QueryDict

from annotations.errors import quoted
from annotations.models import Batch, Project
from annotations.projects import DEFAULT_BATCH
from calibrate.files import mapping
from calibrate.files.mapping import Entry
from calibrate.files.preview import Preview

ROLES = {
    "": {"ignore": "Keep, hidden"},
    "The item": {
        "prompt": "Prompt",
        "response": "Response",
        "response_a": "Response a, of a pair",
        "response_b": "Response b, of a pair",
        "id": "Id",
        "model": "Model",
        "model_a": "Model a",
        "model_b": "Model b",
        "context": "Retrieved context",
        "reference": "Reference answer",
        "category": "Category",
        "group": "Question group",
    },
    "A judge": {
        "verdict": "Judge's verdict",
        "rationale": "Judge's reasoning",
        "error": "Error, if the call failed",
        "judge": "Judge's name",
        "order": "Order shown",
        "sample": "Sample number",
        "score_a": "Score of a",
        "score_b": "Score of b",
        "probabilities": "Probabilities",
        "cost_usd": "Cost in dollars",
    },
    "People": {"label": "Person's label", "annotator": "Person's name", "seconds": "Seconds taken"},
    "Either": {"item_id": "Id of an item elsewhere", "criterion": "Criterion"},
}
PAIR_MEANINGS = {"a": "Response a is better", "b": "Response b is better", "tie": "A tie", "unparsed": "No verdict"}
READINGS = {
    "1": {"pass=1 fail=0": "1 is a pass, 0 a fail", "pass=0 fail=1": "0 is a pass, 1 a fail"},
    "yes": {
        "pass=yes pass=y fail=no fail=n": "Yes is a pass, no a fail",
        "pass=no pass=n fail=yes fail=y": "No is a pass, yes a fail",
    },
}
"""The two ways to read two values, by the first of them. Each is a mapping."""
ENCODINGS = [
    ("", "Unicode (UTF-8 or UTF-16)"),
    ("cp1252", "Windows, Western European"),
    ("cp1250", "Windows, Central European"),
    ("cp1251", "Windows, Cyrillic"),
    ("cp1253", "Windows, Greek"),
    ("cp1254", "Windows, Turkish"),
    ("cp1255", "Windows, Hebrew"),
    ("cp1256", "Windows, Arabic"),
    ("cp932", "Windows, Japanese"),
    ("gb18030", "Windows, Simplified Chinese"),
    ("cp950", "Windows, Traditional Chinese"),
    ("cp949", "Windows, Korean"),
    ("mac_roman", "Mac, Western European"),
]


class OptionsForm(forms.Form):
    batch = forms.CharField(
        required=False,
        max_length=255,
        widget=forms.TextInput({"placeholder": "default", "list": "batches"}),
        help_text="A name for this set of items, such as week-12. The newest batch is labelled first.",
    )
    scale = forms.CharField(
        required=False,
        max_length=5000,
        widget=forms.TextInput({"placeholder": "From the files"}),
        help_text="Such as 1-5, if the verdicts do not use both ends; or categories, such as good, fair, poor.",
    )
    labels_random = forms.BooleanField(
        required=False,
        label="The labels in these files are on randomly chosen items",
        help_text="Only then can they speak for the unlabelled items too.",
    )
    pairs = forms.BooleanField(
        required=False,
        label="Compare models in pairs",
        help_text="Where several models answered one prompt, every two of their responses become an item.",
    )

    def __init__(self, project: Project, given: QueryDict | None) -> None:
        """Once a batch is under way, an empty name would mix next week's items into it, and under its spent budget."""
        super().__init__(given)
        batches = Batch.objects.filter(project=project)
        if batches.exclude(name=DEFAULT_BATCH, tasks_done=0).exists():
            latest, field = quoted(batches[0].name), self.fields["batch"]
            field.required, field.widget.attrs["placeholder"] = True, ""
            field.help_text = f"A new name, such as week-12, for new items. To add to the latest batch, type {latest}."
            field.error_messages["required"] = "Name the batch that these files belong to."

    @property
    def essentials(self) -> list[forms.BoundField]:
        return [self["batch"]]

    @property
    def extras(self) -> list[forms.BoundField]:
        return [field for field in self if field.name != "batch"]

    @property
    def shows_extras(self) -> bool:
        return any(field.value() or field.errors for field in self.extras)


class PreviewForm(OptionsForm):
    encoding = forms.ChoiceField(required=False, choices=ENCODINGS, help_text="Of CSV and other text files.")
    sheet = forms.CharField(
        required=False,
        max_length=255,
        widget=forms.TextInput({"placeholder": "All that have known columns"}),
        help_text="Of a workbook.",
    )
    field_order = ["batch", "scale", "encoding", "sheet"]


def chosen_mappings(posted: QueryDict) -> dict[str, list[str]]:
    """What the preview's controls say, by signature. Raises InputError if a typed line is not a mapping."""
    chosen = {}
    for signature in filter(re.compile("[0-9a-f]{16}").fullmatch, posted.getlist("signature")):

        def column(part: str, signature: str = signature) -> list[str]:
            return posted.getlist(f"{signature}-{part}")

        lines = (line for text in column("more") for line in text.splitlines() if line.strip())
        entries = [mapping.parse(line) for line in lines]
        typed = {entry.source for entry in entries}
        for title, field, name, criterion in zip(*map(column, ("title", "field", "name", "criterion")), strict=False):
            name = name.replace("=", " ").strip() if field in (*mapping.OPINIONS, "response") else ""
            criterion = re.sub("[:=]", " ", criterion).strip() if field in mapping.OPINIONS else ""
            if title.strip() and title not in typed:
                entries.append(mapping.parse(str(Entry(field, title, name, criterion))))
        meanings = zip(column("meaning"), column("value"), strict=False)
        entries += [mapping.parse(f"{meaning}={value}") for meaning, value in meanings if meaning]
        entries += [mapping.parse(entry) for reading in column("reading") for entry in reading.split()]
        chosen[signature] = list(map(str, entries))
    return chosen


@dataclass
class Card:
    """One set of controls, for all the files that have the same columns."""

    preview: Preview
    files: list[str]
    meanings: list[tuple[str, str]]
    more: str
    reading: str
    readings: dict[str, str]


def _readings(preview: Preview) -> tuple[str, dict[str, str]]:
    """How 1 and 0, or yes and no, are read now, and the choices. The empty choice leaves it to the importer."""
    for first, choices in READINGS.items():
        if chosen := next((each for each in choices if set(each.split()) <= set(preview.mapping)), ""):
            return chosen, {"": "As the columns' names suggest"} | choices
        if first in preview.two_values and preview.first_passes:
            (_, usual), reversed_ = choices.items()
            return "", dict([("", usual), reversed_])
        if first in preview.two_values:
            return "", {"": "Keep them as they are"} | choices
    return "", {}


def cards(previews: list[Preview], posted: QueryDict) -> list[Card]:
    found: dict[Any, Card] = {}
    for preview in previews:
        if (key := preview.signature or preview.tool or preview.file) in found:
            card = found[key]
            card.files.append(preview.file)
            card.preview.problem = card.preview.problem or preview.problem
            card.preview.unknown_values += preview.unknown_values
            card.meanings = sorted((dict(card.meanings) | dict.fromkeys(preview.unknown_values, "")).items())
            continue
        entries = [mapping.parse(entry) for entry in preview.mapping if not entry.endswith("=")]
        reading, readings = _readings(preview)
        entries = [entry for entry in entries if str(entry) not in reading.split()]
        shown = {(column.field, column.title, column.name, column.criterion) for column in preview.columns}
        typed = posted.get(f"{preview.signature}-more")
        meant = [e for e in entries if e.field in PAIR_MEANINGS and not e.name and str(e) not in (typed or "").split()]
        rest = [entry for entry in entries if entry not in shown and entry not in meant and preview.columns]
        meanings = {entry.source: entry.field for entry in meant} | dict.fromkeys(preview.unknown_values, "")
        more = "\n".join(map(str, rest)) if typed is None else str(typed)
        found[key] = Card(preview, [preview.file], sorted(meanings.items()), more, reading, readings)
    return list(found.values())
