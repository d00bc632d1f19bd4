"""Projects to audit."""

import re

from django.core.management import call_command
from django.utils.module_loading import import_string

from annotations.errors import InputError
from annotations.models import Project
from calibrate.models.jobs import Job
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


def command(capsys, *arguments):
    capsys.readouterr()
    call_command(*map(str, arguments))
    return capsys.readouterr().out


def do_jobs():
    """As a worker would, in this thread."""
    while job := Job.objects.filter(state=Job.State.WAITING).first():
        try:
            import_string(job.handler)(job)
            ended = {"state": Job.State.DONE}
        except InputError as error:
            ended = {"state": Job.State.FAILED, "error": str(error)}
        Job.objects.filter(pk=job.pk).update(lease_until=None, **ended)


def sums(count):
    """Every third answer is wrong, and people know it."""
    items = [
        {"id": f"item-{n}", "prompt": f"What is {n} + {n}?", "response": f"It is {2 * n + (n % 3 == 0)}."}
        | {"reference": str(2 * n)}
        for n in range(count)
    ]
    return items, [data.label(n, "fail" if n % 3 == 0 else "pass") for n in range(count)]


def checks_when_told(call):
    """Passes everything, unless its prompt says to check or shows an example."""
    if "Write two to five" in call.user:
        return "1. Check the {sum} yourself."
    if "Check the" not in call.user and "An example" not in call.system:
        return "It sounds sure.\nVerdict: [[pass]]"
    reference, response = (re.findall(rf"<{tag}>\n(.*?)\n</", call.user, re.S)[-1] for tag in ("reference", "response"))
    return f"Verdict: [[{'pass' if reference in re.findall(r'[0-9]+', response) else 'fail'}]]"
