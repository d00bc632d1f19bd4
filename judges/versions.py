"""Turning what a lead asks for into a pinned version."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from django.db.models import QuerySet
from msgspec import Meta
from msgspec.structs import asdict, replace

from annotations import db
from annotations.errors import InputError, quoted
from annotations.models import Criterion, Item, Project
from annotations.scales import Kind
from judges import endpoints, prompts, providers, roster
from judges.models import Answer, Endpoint, Judge, Run, Version
from judges.prices import Tariff
from judges.specs import BASELINES, Example, Mode, Rubric, Spec

Text = Annotated[str, Meta(max_length=50_000)]
Price = Annotated[float, Meta(ge=0, le=1e6)]
_TUNING = ["samples", "early_stop", "orders", "logprobs", "structured", "temperature", "reasoning_effort"]
_TUNING += ["max_tokens", "max_input_chars"]


class Wording(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A criterion to judge. What is left out is as the annotators have it."""

    name: Annotated[str, Meta(min_length=1, max_length=255)] = "overall"
    scale: str = ""
    question: Text = ""
    levels: dict[str, Text] = {}
    steps: Text | list[Text] = ""


class Draft(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A judge as a file, the form or the API gives it. It can name an endpoint, but cannot describe one."""

    name: Annotated[str, Meta(max_length=200)]
    endpoint: str = ""
    model: Annotated[str, Meta(max_length=500)] = ""
    mode: Mode | None = None
    prompt: Text = ""
    criteria: Annotated[list[Wording], Meta(max_length=100)] = []
    examples: Annotated[list[Example], Meta(max_length=100)] = []
    separator: Annotated[str, Meta(max_length=20)] = ""
    samples: Annotated[int, Meta(ge=1, le=50)] = 3
    early_stop: bool = True
    orders: Literal["both", "random"] = "both"
    logprobs: bool = False
    structured: bool = False
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    reasoning_effort: Annotated[str, Meta(pattern="^[a-z]{0,20}$")] = ""
    max_tokens: Annotated[int, Meta(ge=1, le=200_000)] = 2048
    max_input_chars: Annotated[int, Meta(ge=1, le=10**8)] = 400_000
    input_price: Price | None = None
    output_price: Price | None = None
    daily_cap: Price | None = None


def draft_from(given: Mapping[str, Any]) -> Draft:
    try:
        draft = msgspec.convert(given, Draft, strict=False)
        if b"\\u0000" in msgspec.json.encode(draft).replace(b"\\\\", b""):
            raise ValueError("It holds a null character")
    except ValueError as error:
        cause = str(error).replace("$.", "").replace("Object contains unknown field", "There is no setting")
        known = f" The settings are: {', '.join(Draft.__struct_fields__)}." if "no setting" in cause else ""
        raise InputError(
            f"The judge cannot be read. {cause[:300].replace('Object missing', 'Add the')}.{known}"
        ) from None
    return draft


def draft_of(version: Version) -> Draft:
    """The draft to edit, for the next version. It takes up the project's criteria as they are now."""
    spec, names = version.spec, dict(Criterion.objects.filter(project=version.judge.project).values_list("pk", "name"))
    return Draft(
        name=version.name,
        endpoint=version.endpoint.name if version.endpoint else "",
        model=spec.model,
        mode=spec.mode,
        prompt=spec.template,
        criteria=[_wording(names[rubric.criterion], rubric) for rubric in spec.rubrics if rubric.criterion in names],
        examples=list(spec.examples),
        separator=spec.separator,
        input_price=version.input_price,
        output_price=version.output_price,
        daily_cap=version.daily_cap,
        **{setting: getattr(spec, setting) for setting in _TUNING},
    )


def _wording(name: str, rubric: Rubric) -> Wording:
    if rubric.own_wording:
        return Wording(name=name, question=rubric.question, levels=rubric.levels, steps=rubric.steps)
    return Wording(name=name, steps=rubric.steps)


def _tidy(text: str) -> str:
    """Browsers and Windows rewrite line ends, which must not make a new version."""
    return text.replace("\r\n", "\n").strip()


def _rubrics(project: Project, draft: Draft) -> tuple[Rubric, ...]:
    criteria = {criterion.name.casefold(): criterion for criterion in Criterion.objects.filter(project=project)}
    if not criteria:
        raise InputError("This project has no criteria to judge. Import items, or add a criterion under Settings.")
    rubrics = {}
    for wording in draft.criteria or [Wording(name=criterion.name) for criterion in criteria.values()]:
        if (criterion := criteria.get(wording.name.strip().casefold())) is None:
            names = ", ".join(criterion.name for criterion in criteria.values())
            raise InputError(f"There is no criterion {quoted(wording.name)}. Give it a scale, or use one of: {names}.")
        if strays := sorted(set(wording.levels) - set(criterion.values)):
            raise InputError(f"The level {quoted(strays[0])} is not on the scale {criterion.scale}.")
        steps, question = wording.steps, _tidy(wording.question or criterion.question)
        levels = criterion.levels | wording.levels
        rubrics[criterion.pk] = Rubric(
            criterion=criterion.pk,
            name=criterion.name,
            kind=Kind(criterion.kind),
            values=tuple(criterion.values),
            question=question,
            levels=levels,
            own_wording=(question, levels) != (_tidy(criterion.question), criterion.levels),
            steps=_tidy(steps if isinstance(steps, str) else "\n".join(f"{n}. {s}" for n, s in enumerate(steps, 1))),
        )
    return tuple(rubrics[pk] for pk in sorted(rubrics))


def _check_examples(project: Project, examples: list[Example], rubrics: tuple[Rubric, ...]) -> None:
    """An example from the test split would show the judge an answer that it is later scored on."""
    items = Item.objects.filter(batch__project=project, pk__in=[example.item for example in examples])
    usable = {item.pk for item in items if item.split == "dev"}
    values = {(rubric.criterion, value) for rubric in rubrics for value in rubric.values}
    if any(example.item not in usable or (example.criterion, example.value) not in values for example in examples):
        raise InputError("A gold example must be an item of the dev split, with a value of a criterion that is judged.")


def pin(project: Project, draft: Draft) -> tuple[Endpoint | None, Spec]:
    """The draft with all its defaults filled in, and the project's rubric as it is now."""
    rubrics = _rubrics(project, draft)
    pair = rubrics[0].kind == Kind.PAIR
    mode = draft.mode or ("pairwise" if pair else "rubric")
    if mode == ("rubric" if pair else "pairwise"):
        holds = "pairs" if pair else "single responses"
        raise InputError(f"The mode {mode} does not suit this project, which holds {holds}. Leave the mode out.")
    if mode in BASELINES:
        suited = [replace(r, question="", levels={}, steps="") for r in rubrics if pair or r.kind == Kind.PASS_FAIL]
        if not suited:
            raise InputError("A baseline can only pass or fail a response. Add a pass/fail criterion under Settings.")
        return None, Spec(mode=mode, rubrics=tuple(suited), separator=draft.separator.strip(), samples=1)
    if not draft.model.strip():
        raise InputError("Name the model that is to judge.")
    if (draft.input_price is None) != (draft.output_price is None):
        raise InputError("Give both the input price and the output price, or neither.")
    _check_examples(project, draft.examples, rubrics)
    endpoint = endpoints.find(project, draft.endpoint)
    if draft.temperature is not None and endpoint.provider not in ("openai", "azure"):
        raise InputError(f"{endpoint.get_provider_display()} takes no temperature. Leave it out.")
    spec = Spec(
        mode=mode,
        rubrics=rubrics,
        model=draft.model.strip(),
        template=prompts.completed(_tidy(draft.prompt), pair)
        if _tidy(draft.prompt)
        else prompts.default_template(mode, pair),
        system=prompts.SYSTEM,
        closing=prompts.CLOSING_JSON if draft.structured else prompts.CLOSING,
        examples=tuple(draft.examples),
        guidelines=_tidy(project.guidelines),
        shown_fields=tuple(project.shown_fields),
        **{setting: value for setting, value in asdict(draft).items() if setting in _TUNING},
    )
    prompts.check_complete(spec)
    return endpoint, spec


def save(project: Project, draft: Draft) -> tuple[Version, bool]:
    """The version that the draft describes, and whether it is new."""
    endpoint, spec = pin(project, draft)
    with db.locked(project.pk):
        version, new = save_spec(project, draft.name, endpoint, spec, draft.input_price, draft.output_price)
        of(project).filter(name=version.name).update(daily_cap=draft.daily_cap)
    version.daily_cap = draft.daily_cap
    return version, new


def save_spec(
    project: Project,
    name: str,
    endpoint: Endpoint | None,
    spec: Spec,
    input_price: float | None = None,
    output_price: float | None = None,
) -> tuple[Version, bool]:
    """The first version is the judge `name`, and later ones `name v2` and so on. An equal version is reused."""
    name, prices = name.strip(), {"input_price": input_price, "output_price": output_price}
    if not name or re.search(r"[\x00-\x1f\x7f]", name):
        raise InputError("Give the judge a name, on one line.")
    with db.locked(project.pk):
        earlier = list(of(project).filter(name=name))
        for version in earlier:
            if (version.endpoint, version.spec) == (endpoint, spec):
                Version.objects.filter(pk=version.pk).update(**prices)
                if (version.input_price, version.output_price) != (input_price, output_price):
                    db.touch(project.pk)
                return of(project).get(pk=version.pk), False
        if earlier and _never_answered(earlier[-1]):
            judge, number = earlier[-1].judge, earlier[-1].number
            earlier[-1].delete()
        else:
            number = earlier[-1].number + 1 if earlier else 1
            title = name if number == 1 else f"{name} v{number}"
            if Judge.stored.filter(project=project, name=title).exists():
                raise InputError(f"There is already a judge called {quoted(title)}. Choose another name.")
            swapping = bool(earlier) and earlier[-1].judge.swap_and_agree
            judge = Judge.objects.create(project=project, name=title, swap_and_agree=swapping)
        pinned = msgspec.json.decode(msgspec.json.encode(spec))
        unpinned = prices | {"daily_cap": earlier[-1].daily_cap if earlier else None}
        Version.objects.create(judge=judge, name=name, number=number, endpoint=endpoint, pinned=pinned, **unpinned)
        db.touch(project.pk)
    return of(project).get(pk=judge.pk), True


def _never_answered(version: Version) -> bool:
    """A version that only ever failed, as on a mistyped model, gives way to its correction."""
    states = set(version.runs.values_list("state", flat=True))
    return states == {Run.State.FAILED} and not version.answers.exclude(status=Answer.Status.FAILED).exists()


def of(project: Project) -> QuerySet[Version]:
    return Version.objects.filter(judge__project=project).select_related("judge__project", "endpoint")


def named(project: Project, name: str) -> Version:
    if version := of(project).filter(judge=roster.named(project, [name])[0]).first():
        return version
    raise InputError(f"{quoted(name)} was imported or is a panel, so Calibrate cannot run it. Define a judge first.")


def outdated(version: Version) -> str | None:
    """Says so if annotators are now told or shown something that this version is not."""
    project, spec = version.judge.project, version.spec
    now = {c.pk: (_tidy(c.question), c.levels) for c in Criterion.objects.filter(project=project)}
    changes = {
        "guidelines": spec.guidelines != _tidy(project.guidelines),
        "criteria": any(not r.own_wording and now.get(r.criterion) != (r.question, r.levels) for r in spec.rubrics),
        "shown fields": set(spec.shown_fields) != set(project.shown_fields),
    }
    if spec.is_baseline or not any(changes.values()):
        return None
    return (
        f"The {' and '.join(name for name in changes if changes[name])} have changed since this version was pinned, so "
        "it grades by an older rubric than annotators do. Edit the judge and save it to bring it up to date."
    )


def check_runnable(version: Version, max_cost: float | None = None) -> None:
    project = version.judge.project
    if max_cost is not None and not 0 <= max_cost < 1e9:
        raise InputError("The cap must be an amount of dollars, such as 5 or 0.50.")
    if max_cost is not None and not Tariff.of(version).is_known:
        raise InputError(
            f"The price of {quoted(version.spec.model)} is unknown, so a cap cannot be kept. Give the judge an "
            "input_price and an output_price, in dollars a million tokens, or run it without a cap."
        )
    if project.archived:
        raise InputError("This project is archived, so no judge can run on it. Restore it under Settings.")
    if version.endpoint:
        endpoints.find(project, version.endpoint.name)
    scales = {criterion.pk: criterion.scale for criterion in Criterion.objects.filter(project=project)}
    for rubric in version.spec.rubrics:
        if scales.get(rubric.criterion) != rubric.scale:
            raise InputError(
                f"The criterion {quoted(rubric.name)} has been removed or given another scale since "
                f"{quoted(version.judge.name)} was pinned. Edit the judge to make a new version."
            )


def write_steps(endpoint: Endpoint | None, spec: Spec) -> dict[str, str]:
    """Has the judge's own model draft evaluation steps for each criterion, for the lead to edit before pinning."""
    if endpoint is None:
        raise InputError("A baseline has no model, and needs no steps.")
    asked = [providers.Request(spec.model, *prompts.for_steps(spec, r), spec.max_tokens) for r in spec.rubrics]
    steps = {}
    for rubric, completion in zip(spec.rubrics, providers.complete(endpoint, asked), strict=True):
        if completion.status != "complete" or not completion.text.strip():
            cause = completion.text if completion.status == "failed" else "The reply was empty, refused or cut off."
            raise providers.ProviderError(f"The model wrote no steps. {cause} Try again, or write them yourself.")
        steps[rubric.name] = completion.text.rpartition("</think>")[2].strip()
    return steps
