"""A judge's report card on one criterion."""

from collections.abc import Callable

import msgspec

from annotations import projects
from annotations.models import Project
from annotations.scales import Kind
from calibrate.audits import confidence, kinship, position, scoring, subjects, verbosity
from calibrate.audits.evidence import Corpus, Evidence
from calibrate.audits.findings import Finding
from calibrate.reports.agreement import Reading
from calibrate.reports.frames import Frame
from judges import roster

CHECKS: dict[Kind, list[Callable[[Evidence], Finding]]] = {
    Kind.PAIR: [position.finding, verbosity.finding, kinship.finding, confidence.finding],
    Kind.PASS_FAIL: [scoring.leniency, verbosity.finding, kinship.finding, confidence.finding],
    Kind.ORDERED: [scoring.leniency, scoring.compression, verbosity.finding, kinship.finding, confidence.finding],
    Kind.CATEGORIES: [confidence.finding],
}


class Card(msgspec.Struct):
    judge: str
    criterion: str
    items: int
    labelled: int
    no_verdict: int
    findings: list[Finding]

    @property
    def found(self) -> list[str]:
        return [finding.title.lower() for finding in self.findings if finding.outcome == "found"]

    @property
    def undecided(self) -> list[str]:
        return [finding.title.lower() for finding in self.findings if finding.outcome == "too little data"]


def card(project: Project, judge: str, criterion: str = "", batch: str = "") -> Card:
    frame = Frame(project, projects.find_batch(project, batch))
    reading = Reading(frame, subjects.criterion(project, criterion), *roster.named(project, [judge]))
    seen, judged = Evidence(Corpus(frame), reading), int(reading.has_verdict.sum())
    findings = [check(seen) for check in CHECKS[reading.scale.kind]] if judged else []
    return Card(judge, reading.criterion.name, judged, int(reading.compared.sum()), len(frame) - judged, findings)
