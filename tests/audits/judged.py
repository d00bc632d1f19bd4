"""Projects to audit."""

from django.core.management import call_command

from annotations.models import Project
from tests import data


def public(name):
    call_command("import", name, data.shared(f"data/{name}"))
    return Project.objects.get(slug=name)


def rows_of(card):
    """By name, or by name and model."""
    rows = [row for finding in card.findings for section in finding.sections for row in section.rows]
    return {(row.name, row.model) if row.model else row.name: row for row in rows}


def outcomes(card):
    return {finding.key: finding.outcome for finding in card.findings}
