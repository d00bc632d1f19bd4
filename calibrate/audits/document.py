"""A report card as pages show it, and as one HTML file that needs nothing else."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils import timezone

from annotations.models import Criterion, Project
from calibrate.audits import examples
from calibrate.audits.findings import Finding
from calibrate.models.audits import Probe
from judges.models import Judge

if TYPE_CHECKING:
    from calibrate.audits.card import Card


def probes_of(judge: Judge, criterion: Criterion) -> list[Finding]:
    """The newest of each kind."""
    newest = {probe.kind: probe for probe in Probe.objects.filter(judge=judge, criterion=criterion).order_by("pk")}
    return [msgspec.convert(probe.finding, Finding) for probe in newest.values()]


def context(card: "Card", judge: Judge, criterion: Criterion) -> dict[str, Any]:
    def illustrated(findings: list[Finding]) -> list[tuple[Finding, list[examples.Shown]]]:
        return [(finding, examples.shown(finding.examples, criterion, [judge])) for finding in findings]

    return {"card": card, "findings": illustrated(card.findings), "probes": illustrated(probes_of(judge, criterion))}


def standalone(project: Project, card: "Card", judge: Judge, criterion: Criterion, batch: str) -> str:
    styles = "".join(
        Path(str(finders.find(name))).read_text("utf-8") for name in ("base.css", "lead.css", "audits.css")
    )
    about = {"project": project, "batch": batch, "styles": styles, "made": timezone.now(), "standalone": True}
    return render_to_string("audits/standalone.html", context(card, judge, criterion) | about)
