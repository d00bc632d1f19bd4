"""The forms of the Settings tab. The rules behind them are in `configuration` and `criteria`."""

from typing import Any

from django import forms

from annotations.criteria import parse_scale
from annotations.errors import InputError
from annotations.models import Criterion, Project
from annotations.scales import PAIR, PASS_FAIL, Kind
from calibrate import configuration, rubrics
from calibrate.criteria import Declaration
from calibrate.routing.choices import STRATEGIES
from judges.models import Judge


def _text(label: str, help_text: str, placeholder: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder})
    return forms.CharField(label=label, help_text=help_text, required=not placeholder, max_length=40, widget=widget)


def _ticks(label: str, help_text: str, names: list[str]) -> forms.MultipleChoiceField:
    choices, widget = [(name, name) for name in names], forms.CheckboxSelectMultiple
    return forms.MultipleChoiceField(label=label, help_text=help_text, choices=choices, widget=widget, required=False)


class Lines(forms.CharField):
    """Browsers send every line end as CRLF, which is no edit."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(initial) != self.to_python(data)


class RubricForm(forms.Form):
    """Once there are labels, an edit to what annotators are told must say whether its meaning changed."""

    WORDING = ("guidelines", "question", "level_")

    def ask_about_meaning(self, project: Project) -> None:
        if rubrics.has_labels(project):
            choices = [
                ("same", "Only the wording: the labels so far still hold."),
                ("changed", "The meaning: retire every label so far, keep its figures, and start afresh."),
            ]
            self.fields["meaning"] = forms.ChoiceField(
                label="What does this edit change?", choices=choices, widget=forms.RadioSelect, required=False
            )

    @property
    def reworded(self) -> bool:
        return any(name.startswith(self.WORDING) for name in self.changed_data)

    @property
    def afresh(self) -> bool:
        return self.reworded and self.cleaned_data.get("meaning") == "changed"

    def clean(self) -> None:
        if self.reworded and "meaning" in self.fields and not self.cleaned_data.get("meaning"):
            self.add_error("meaning", "People have already labelled, so choose one.")


class ProjectForm(RubricForm):
    name = forms.CharField(max_length=120)
    guidelines = Lines(
        required=False,
        max_length=50_000,
        widget=forms.Textarea({"rows": 8}),
        help_text="Annotators can open these at any time. Markdown works.",
    )

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data, initial={key: getattr(project, key) for key in ("name", "guidelines", "shown_fields")})
        self.ask_about_meaning(project)
        if project.extra_fields:
            self.fields["shown_fields"] = _ticks(
                "Other fields that annotators see",
                "Leave hidden any that give away a model or a verdict.",
                project.extra_fields,
            )


class QueueForm(forms.Form):
    RARE = ("strategy", "audit_share", "labels_per_item", "overlap", "check_share", "practice")

    budget = _text(
        "Budget for each batch",
        "A share of the items (20%), a number of labels (160), or money ($200), which pays for the judge's runs too.",
        "No cap",
    )
    hourly_rate = _text("Hourly rate, in dollars", "Charged for active time only.", "Not set")
    price_per_label = _text("Or price per label", "For one person's work on one item.", "Not set")
    strategy = forms.ChoiceField(
        label="Strategy", choices=list(STRATEGIES.items()), help_text="How the queue chooses the next item."
    )
    audit_share = _text(
        "Random share",
        "Random items measure the judge, and targeted ones fix more of its errors. Automatic starts at 50%.",
        "Automatic",
    )
    labels_per_item = _text("Labels for each item", "From different people.")
    overlap = _text("Share that gets a second label", "Shows how well people agree, once two of them are labelling.")
    check_share = _text("Share of checks", "Items with a known label, served unmarked, to measure each person.")
    practice = _text("Practice items for newcomers", "Items with a known label, which is shown afterwards.")

    def __init__(self, project: Project, data: Any) -> None:
        initial = configuration.current(project)
        for key, value in initial.items():
            if isinstance(value, float):
                initial[key] = f"{100 * value:g}%" if key in ("audit_share", "overlap", "check_share") else f"{value:g}"
        super().__init__(data, initial=initial)
        names = [judge.name for judge in Judge.objects.filter(project=project) if not judge.members]
        if len(names) > 1:
            help_text = (
                "Its uncertainty orders the queue. Tick several for a panel: their disagreement is a signal too."
            )
            self.fields["judge"] = _ticks("Active judge", help_text, names)

    def usual(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in self.RARE]

    def rare(self) -> list[forms.BoundField]:
        return [self[name] for name in self.RARE]

    def changes(self) -> tuple[dict[str, str], list[str]]:
        """What differs from the stored settings, so that a newly typed price replaces the other kind."""
        changed = {key: self.cleaned_data[key] for key in self.changed_data}
        return changed, changed.pop("judge", [])


class CriterionForm(RubricForm):
    KINDS = {
        Kind.PAIR: "Which of two responses is better",
        Kind.PASS_FAIL: "Pass or fail",
        Kind.ORDERED: "A score on a scale",
        Kind.CATEGORIES: "One of several categories",
    }

    name = forms.CharField(max_length=255, help_text="As in the criterion column of your files. Without one: overall.")
    question = forms.CharField(required=False, max_length=500, label="Question for annotators")
    kind = forms.ChoiceField()
    scale = forms.CharField(
        required=False, max_length=5000, label="Scale or categories", help_text="Such as 1-5, or good, fair, poor."
    )

    def __init__(self, project: Project, criterion: Criterion, data: Any) -> None:
        initial = {"name": criterion.name, "question": criterion.question, "kind": criterion.kind}
        if criterion.kind in (Kind.ORDERED, Kind.CATEGORIES):
            initial["scale"] = str(criterion.scale)
        super().__init__(data, initial=initial)
        kinds = [(kind.value, text) for kind, text in self.KINDS.items() if project.pairs in (None, kind == Kind.PAIR)]
        self.fields["kind"] = forms.ChoiceField(label="Kind of label", choices=kinds)
        if project.pairs:
            del self.fields["scale"]
        self.criterion = criterion
        self.values = criterion.values if criterion.pk and criterion.kind != Kind.PAIR else []
        for position, value in enumerate(self.values):
            self.fields[f"level_{position}"] = forms.CharField(
                required=False, max_length=500, label=f"What {value} means", initial=criterion.levels.get(value)
            )
        if criterion.pk:
            self.ask_about_meaning(project)

    def declaration(self) -> Declaration:
        data = self.cleaned_data
        if self.criterion.pk and not {"kind", "scale"} & set(self.changed_data):
            scale = self.criterion.scale
        else:
            scale = {Kind.PAIR: PAIR, Kind.PASS_FAIL: PASS_FAIL}.get(data["kind"]) or parse_scale(data["scale"])
        if scale.is_ordered != (data["kind"] == Kind.ORDERED):
            raise InputError(
                "A score needs the two ends of its scale, such as 1-5. Categories need commas between them."
            )
        levels = {value: data[f"level_{position}"] for position, value in enumerate(self.values)}
        return Declaration(data["name"], scale, data["question"], levels)
