"""The form that drafts a judge. The rules behind it are in `judges.versions`."""

from typing import Any

import msgspec
from django import forms

from annotations.models import Criterion, Project
from judges import endpoints, prompts, versions
from judges.models import DAILY_CAP
from judges.specs import BASELINES, MODES
from judges.versions import Draft, Wording


def _price(label: str) -> forms.FloatField:
    widget = forms.NumberInput({"placeholder": "List price", "step": "any"})
    return forms.FloatField(
        label=label, help_text="Dollars a million tokens.", required=False, min_value=0, widget=widget
    )


class JudgeForm(forms.Form):
    GROUPS = {
        "basics": ["name", "mode", "endpoint", "model"],
        "voting": ["samples", "orders", "early_stop", "logprobs"],
        "more": ["input_price", "output_price", "temperature", "reasoning_effort", "max_tokens", "max_input_chars"],
    }
    GROUPS["more"] += ["separator", "daily_cap", "structured"]

    name = forms.CharField(max_length=200, help_text="Saving under a judge's name makes its next version.")
    mode = forms.ChoiceField(label="What it does", help_text="A baseline calls no model, and needs references.")
    endpoint = forms.ChoiceField(required=False, help_text="The server's administrator adds these.")
    model = forms.CharField(required=False, help_text="As the provider names it. A dated name cannot change under you.")
    prompt = forms.CharField(required=False, label="Template", widget=forms.Textarea({"rows": 12, "class": "mono"}))
    samples = forms.IntegerField(min_value=1, max_value=50, help_text="The most votes on an item, in each order.")
    orders = forms.ChoiceField(
        label="Order of the responses",
        choices=[("both", "Both orders"), ("random", "One, at random")],
        help_text="Both orders cancel a liking for the first or second place.",
    )
    early_stop = forms.BooleanField(required=False, label="Stop after the first two votes when they agree")
    logprobs = forms.BooleanField(
        required=False,
        label="Weight by the model's probabilities (G-Eval)",
        help_text="One call gives a finer score. Where the provider gives no probabilities, all the samples are drawn.",
    )
    input_price = _price("Input price")
    output_price = _price("Output price")
    temperature = forms.FloatField(
        required=False,
        min_value=0,
        max_value=2,
        widget=forms.NumberInput({"placeholder": "The provider's", "step": "any"}),
    )
    reasoning_effort = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "The provider's"}))
    max_tokens = forms.IntegerField(label="Longest reply, in tokens", min_value=1, help_text="Reasoning counts too.")
    max_input_chars = forms.IntegerField(
        label="Longest input, in characters", min_value=1, help_text="A longer item is flagged for people, never cut."
    )
    separator = forms.CharField(
        required=False, label="Separator of accepted answers", help_text="For baselines, if a reference lists several."
    )
    daily_cap = forms.FloatField(
        required=False,
        min_value=0,
        label="The verifier's daily cap",
        help_text="Dollars a day for outputs sent to the verifier.",
        widget=forms.NumberInput({"placeholder": f"{DAILY_CAP:g}", "step": "any"}),
    )
    structured = forms.BooleanField(
        required=False, label="Hold the reply to a JSON schema", help_text="Helps a small model to give a verdict."
    )

    def __init__(self, project: Project, base: Draft, data: Any) -> None:
        self.base, self.pair = base, bool(project.pairs)
        modes = [mode for mode in MODES if mode != ("rubric" if self.pair else "pairwise")]
        self.defaults = [prompts.default_template(mode, self.pair) for mode in modes if mode not in BASELINES]
        names = list(Criterion.objects.filter(project=project).values_list("name", flat=True))
        self.worded = {name: Wording(name=name) for name in names} | {w.name: w for w in base.criteria}
        initial = msgspec.structs.asdict(base) | {"prompt": base.prompt or self.defaults[0]}
        super().__init__(data, initial=initial | {"criteria": [w.name for w in base.criteria] or names})
        allowed = [(e.name, f"{e.name} ({e.get_provider_display()})") for e in endpoints.allowed(project)]
        self.has_endpoints = bool(allowed)
        self.fields["endpoint"].choices = allowed or [("", "None yet")]  # type: ignore[attr-defined]
        self.fields["mode"].choices = [(mode, MODES[mode]) for mode in modes]  # type: ignore[attr-defined]
        slots = ", ".join(f"{{{slot}}}" for slot in prompts.slots(self.pair))
        self.fields["prompt"].help_text = f"Slots: {slots}. The form of the answer is added at the end."
        if not self.pair:
            del self.fields["orders"]
        else:
            del self.fields["daily_cap"]
        if len(names) > 1:
            self.fields["criteria"] = forms.MultipleChoiceField(
                choices=[(name, name) for name in names],
                widget=forms.CheckboxSelectMultiple,
                help_text="Each is judged in a call of its own.",
            )
        self.steps = {name: f"steps_{position}" for position, name in enumerate(self.worded)}
        for name, field in self.steps.items():
            self.fields[field] = forms.CharField(
                required=False,
                label=f"Evaluation steps for {name}",
                initial=self.worded[name].steps,
                widget=forms.Textarea(
                    {"rows": 4, "placeholder": "Optional. Write them, or have the model draft them."}
                ),
            )

    def groups(self) -> dict[str, list[forms.BoundField]]:
        layout = self.GROUPS | {"wording": ["criteria", "prompt", *self.steps.values()]}
        return {group: [self[name] for name in names if name in self.fields] for group, names in layout.items()}

    @property
    def more_has_errors(self) -> bool:
        return any(name in self.errors for name in self.GROUPS["more"] + self.GROUPS["voting"])

    def draft(self) -> Draft:
        given = dict(self.cleaned_data)
        steps = {name: given.pop(field) for name, field in self.steps.items()}
        chosen = given.get("criteria", self.worded)
        given["criteria"] = [msgspec.structs.asdict(self.worded[name]) | {"steps": steps[name]} for name in chosen]
        if given["prompt"].replace("\r\n", "\n") in self.defaults:  # Untouched, so it follows the task.
            given["prompt"] = ""
        return versions.draft_from(given | {"examples": msgspec.to_builtins(self.base.examples)})
