"""Which models are kin. A judge tends to favour answers from its own family."""

import re
from collections.abc import Mapping
from functools import cached_property

from django.db.models import Q

from annotations import db
from annotations.errors import InputError, quoted
from annotations.models import Batch, Item, Project
from calibrate.models.audits import Auditing
from judges.models import Judge, Version

MAX_LENGTH = 80
# The first match wins, so a model comes before the one that it was distilled into or named after.
_KNOWN = {
    "deepseek": "deepseek",
    "cerebras": "cerebras",
    "eleutherai": r"gpt-?(j|neox?)\b|pythia",
    "anthropic": "claude",
    "google": "gemini|gemma|bard|palm",
    "openai": r"(chat)?gpt|davinci|o[134](?![a-z\d])",
    "mistral": "(mi[sx]|code|minis|magis|devs)s?tral",
    "meta": "(code)?llama",
    "qwen": "qwen|qwq",
    "microsoft": r"phi(?![a-z])",
    "xai": "grok",
    "cohere": r"command-[ar]\b|cohere",
    "amazon": r"nova-(micro|lite|pro|premier)|titan-",
}


def suggest(name: str) -> str:
    """The maker of a well-known model; otherwise the name without its host, version and size."""
    name = name.lower()
    for family, pattern in _KNOWN.items():
        if re.search(rf"(?<![a-z\d])(?:{pattern})", name):
            return family
    last = name.rpartition("/")[2]
    return re.split(r"[-_ .:@]*v?\d", last, maxsplit=1)[0] or last or name


class Families:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.chosen: dict[str, str] = (
            Auditing.objects.filter(project=project).values_list("families", flat=True).first() or {}
        )

    def of(self, name: str) -> str:
        return self.chosen.get(name) or suggest(name)

    @cached_property
    def judges(self) -> dict[Judge, str]:
        """Each judge's model or, where that is unknown, its own name. A panel has no family."""
        models = {version.pk: version.spec.model for version in Version.objects.filter(judge__project=self.project)}
        judges = Judge.objects.filter(project=self.project)
        return {judge: models.get(judge.pk) or judge.name for judge in judges if not judge.members}

    def of_judge(self, judge: Judge) -> str | None:
        return self.of(self.judges[judge]) if judge in self.judges else None

    @cached_property
    def authors(self) -> list[str]:
        pairs = Item.objects.filter(batch__project=self.project).values_list("model_a", "model_b").distinct()
        return sorted({name for pair in pairs for name in pair if name})

    def listed(self) -> dict[str, str]:
        """The family of every model that wrote or judged a response."""
        return {name: self.of(name) for name in [*self.authors, *self.judges.values()]}


def assign(project: Project, changes: Mapping[str, str]) -> None:
    """An empty family goes back to the suggested one."""
    known = Families(project).listed()
    for name, family in changes.items():
        if name not in known:
            raise InputError(f"No model or judge is called {quoted(name)}. There are: {', '.join(known) or 'none'}.")
        if len(family) > MAX_LENGTH or not family.strip().isprintable():
            raise InputError(f"{quoted(family)} cannot name a family. Use one line of up to {MAX_LENGTH} characters.")
    with db.locked(project.pk):
        chosen = Families(project).chosen | {name: family.strip().lower() for name, family in changes.items()}
        kept = {name: family for name, family in chosen.items() if family not in ("", suggest(name))}
        Auditing.objects.update_or_create(project=project, defaults={"families": kept})
        db.touch(project.pk)


def warning(project: Project, model: str, batch: Batch | None = None) -> str | None:
    """What to tell a lead who is about to let this model referee between its own family and another."""
    families = Families(project)
    family = families.of(model)
    kin = [name for name in families.authors if families.of(name) == family]
    if not kin:
        return None
    items = Item.objects.filter(batch=batch) if batch else Item.objects.filter(batch__project=project)
    count = items.filter(Q(model_a__in=kin) ^ Q(model_b__in=kin)).count()
    if not count:
        return None
    return (
        f"{model} would judge its own family ({', '.join(kin)}) on {count:,} item{'s' * (count != 1)}. "
        "Judges tend to favour their own: choose one from another family, or check self-preference on its report card."
    )
