"""Finding and making projects and batches by the names that users type."""

import re
from difflib import get_close_matches
from itertools import count

from django.utils.text import slugify

from annotations.errors import InputError, quoted
from annotations.models import Batch, Criterion, Project

DEFAULT_BATCH = "default"
SLUG = r"\w[\w.-]{0,79}"


def find(slug: str) -> Project:
    if re.fullmatch(SLUG, slug) and (project := Project.objects.filter(slug=slug).first()):
        return project
    close = get_close_matches(slug, list(Project.objects.values_list("slug", flat=True)), n=1)
    advice = f"Did you mean {quoted(close[0])}?" if close else "Importing a file makes one."
    raise InputError(f"There is no project {quoted(slug)}. {advice}")


def find_or_create(slug: str) -> tuple[Project, bool]:
    if not re.fullmatch(SLUG, slug):
        raise InputError(
            f"{quoted(slug)} cannot name a project. Use up to 80 letters, digits, dots, hyphens and underscores."
        )
    return Project.objects.get_or_create(slug=slug, defaults={"name": slug})


def create(name: str) -> Project:
    stem = slugify(name, allow_unicode=True)[:70] or "project"
    slugs = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return Project.objects.create(slug=next(s for s in slugs if not Project.objects.filter(slug=s).exists()), name=name)


def find_batch(project: Project, name: str | None) -> Batch | None:
    """The named batch, or None for the whole project."""
    if not name:
        return None
    batches = {batch.name: batch for batch in Batch.objects.filter(project=project)}
    if name not in batches:
        raise InputError(f"There is no batch {quoted(name)}. This project has: {', '.join(batches) or 'none yet'}.")
    return batches[name]


def find_criterion(project: Project, name: str | None) -> Criterion:
    """The named criterion, or the first."""
    criteria = {criterion.name: criterion for criterion in Criterion.objects.filter(project=project)}
    if not criteria:
        raise InputError("This project has no criteria yet. Import items first.")
    if name and name not in criteria:
        raise InputError(f"There is no criterion {quoted(name)}. This project has: {', '.join(criteria)}.")
    return criteria[name or next(iter(criteria))]
