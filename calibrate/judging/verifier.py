"""One verdict for an agent's loop. The item joins the project, so that the verifier is calibrated like any judge."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import msgspec

from annotations.errors import InputError, quoted
from annotations.models import Item, Project
from annotations.scales import Kind
from calibrate.judging import runs
from judges import versions
from judges.cases import Case
from judges.models import Answer, Summary, Verdict, Version
from judges.providers import ProviderError
from judges.specs import Rubric

BATCH = "verifier"
PASS_SHARE = 0.7
"""The default threshold, as a share of the top score: 7 of 10."""
DOUBT = 0.2
"""A person should look once this much of the vote is on the other side of the threshold."""


@dataclass
class Finding:
    criterion: str
    passed: bool
    score: float
    threshold: float
    reason: str
    entropy: float
    needs_review: bool


@dataclass
class Verification(Finding):
    """It passes if every criterion does. The score, reason and entropy are those of the weakest."""

    judge: str
    item_id: str
    criteria: list[Finding]


def verify(
    project: Project, row: dict[str, Any], judge: str = "", threshold: float | None = None, batch: str = ""
) -> Verification:
    """`row` is an item as it would be imported; its id may be left out. Asking again buys nothing again."""
    from calibrate.judging import allowance  # NumPy stays out of start-up.

    version = runs.version_to_run(project, judge)
    versions.check_runnable(version)
    thresholds = [_threshold(rubric, threshold) for rubric in version.spec.rubrics]
    item = _admit(project, row, batch.strip() or BATCH)
    cases = allowance.judge(version, item.pk)
    if not cases:
        raise InputError("This item was purged. Send it with a new id to have it judged again.")
    findings = [_finding(version, case, bar) for case, bar in zip(cases, thresholds, strict=True)]
    weakest = min(findings, key=lambda finding: (finding.passed, finding.score - finding.threshold))
    overall: dict[str, Any] = vars(weakest) | {"needs_review": any(finding.needs_review for finding in findings)}
    return Verification(**overall, judge=version.judge.name, item_id=item.key, criteria=findings)


def _threshold(rubric: Rubric, given: float | None) -> float:
    if rubric.kind not in (Kind.ORDERED, Kind.PASS_FAIL):
        raise InputError(
            f"The verifier needs single responses with a score or a pass, which {quoted(rubric.name)} does not give. "
            "Use a judge whose criteria have a scale such as 1-10."
        )
    low, high = (int(rubric.values[0]), int(rubric.values[-1])) if rubric.kind == Kind.ORDERED else (0, 10)
    if given is None:
        return round(max(low + 0.5, min(0, low) + PASS_SHARE * (high - min(0, low))), 9)
    if not low <= given <= high:
        raise InputError(f"The threshold must be on the scale of {quoted(rubric.name)}: {low} to {high}.")
    return given


def _admit(project: Project, row: dict[str, Any], batch: str) -> Item:
    from calibrate.files import importer, native
    from calibrate.files.outcome import Options
    from calibrate.files.records import ItemRecord, Place

    try:
        content = msgspec.json.encode(row, order="sorted")
    except UnicodeEncodeError:
        raise InputError("A text holds half of a surrogate pair. Send valid Unicode.") from None
    given = row | {"id": row.get("id") or blake2b(content, digest_size=10).hexdigest()}
    records = [r for r in native.read([(Place("The request", 1), given)], textual=False) if isinstance(r, ItemRecord)]
    named = Item.objects.filter(batch__project=project, batch__name=batch, key=records[0].id)
    try:
        importer.run(project, records, Options(batch), quiet=True)
    except InputError as error:
        if "with a different" not in str(error) or not named.exists():
            raise
        raise InputError(
            f"The id {quoted(records[0].id)} already names another item of this batch. Give each attempt an id of its "
            "own, or leave the id out."
        ) from None
    return named.get()


def _finding(version: Version, case: Case, threshold: float) -> Finding:
    where = {"item": case.item, "criterion": case.rubric.criterion}
    summary = Summary.objects.filter(judge=version.judge, **where).first()
    if case.wanted() or summary is None or summary.score is None or summary.entropy is None:
        answer = version.answers.filter(**where).exclude(status=Answer.Status.PARSED).latest("pk")
        detail = f" {answer.reply}" if answer.status in ("failed", "too_long") else ""
        raise ProviderError(
            f"The judge gave no verdict, so this has not passed. {answer.get_status_display()}.{detail}"
        )
    ordered = case.rubric.kind == Kind.ORDERED

    def points(value: str) -> float:
        return float(value) if ordered else 10.0 * (value == "pass")

    score = round(summary.score * (1 if ordered else 10), 9)
    passed = score >= threshold
    cast = list(Verdict.objects.filter(judge=version.judge, **where).order_by("sample"))
    votes = [vote for vote in cast if vote.value is not None]
    shares = [share for vote in votes for share in (vote.probabilities or {vote.value: 1}).items()]
    against = sum(chance for value, chance in shares if (points(value) >= threshold) != passed) / len(votes)
    spoken = min(
        votes, key=lambda v: ((points(str(v.value)) >= threshold) != passed, abs(points(str(v.value)) - score))
    )
    doubtful = against >= DOUBT or len(votes) < len(cast)
    return Finding(case.rubric.name, passed, score, threshold, spoken.rationale, summary.entropy, doubtful)
