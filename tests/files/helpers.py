"""Writing files, importing them by command, and reading back what was stored."""

import io
import re
import shlex

import pytest
from django.core.management import CommandError, call_command

from annotations.models import Annotator, Batch, Content, Criterion, Intake, Item, Label
from judges.models import Judge, Summary, Verdict


def command(*arguments):
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out, stderr=io.StringIO())
    return out.getvalue()


def run(*arguments, project="p"):
    return command("import", project, *arguments)


def refusal(*arguments, project="p"):
    """The message of an import that must fail and change nothing."""
    before = row_counts()
    with pytest.raises(CommandError) as caught:
        run(*arguments, project=project)
    assert row_counts() == before
    return str(caught.value)


def advised(message):
    """Each `--map` in a message, as a shell would pass it."""
    found = re.findall(r"--map ('[^']*'|\S+?(?= --map|[.,;]?(?:\s(?!--map)|$)))", message)
    return [f"--map={shlex.split(entry)[0]}" for entry in found]


def row_counts():
    models = (Intake, Batch, Criterion, Item, Content, Label, Annotator, Judge, Verdict, Summary)
    return {model.__name__: model._base_manager.count() for model in models}


def items(project="p"):
    return {item.key: item for item in Item.objects.filter(batch__project__slug=project).order_by("pk")}


def texts(project="p"):
    return {key: item.content.texts for key, item in items(project).items()}


def verdicts(*fields, project="p"):
    rows = Verdict.objects.filter(judge__project__slug=project).order_by("item", "pk")
    return list(rows.values_list(*fields, flat=len(fields) == 1))


def labels(*fields, project="p"):
    rows = Label.objects.filter(criterion__project__slug=project, current=True).order_by("item", "pk")
    return list(rows.values_list(*fields, flat=len(fields) == 1))


def scales(project="p"):
    return {criterion.name: str(criterion.scale) for criterion in Criterion.objects.filter(project__slug=project)}
