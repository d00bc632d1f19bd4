"""Where a run stands, and what a new one would cost, in the same words for the page, the command and the API."""

from collections import Counter
from dataclasses import dataclass

from annotations.models import Batch, Project
from calibrate.judging import funds, runs
from calibrate.reports.figure import money
from judges import tallies, versions
from judges.models import Answer, Run, Version
from judges.tallies import Estimate, Progress, Spending

_REMEDIES = {
    "truncated": "Raise the judge's longest reply (max_tokens): reasoning counts towards it.",
    "unparsed": "Read the replies, then hold them to a JSON schema (structured) or use a stronger model.",
    "refused": "Read the replies, then reword the prompt or use another model.",
    "too_long": "Raise the judge's longest input (max_input_chars), or use a model with a wider window.",
    "no_reference": "Import the items with their references as a new batch, or choose a mode that needs none.",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@dataclass
class Status:
    id: int
    judge: str
    state: str
    """A `Run.State`; `waiting` for a worker or another run; or `interrupted` if its command was killed."""
    error: str
    max_cost: float | None
    progress: Progress
    spending: Spending
    conflict_rate: float | None
    saved_cost: float | None
    remedy: str
    """What to do, if most of what the judge was asked came to no verdict."""

    @property
    def title(self) -> str:
        if self.state == Run.State.CAPPED and self.max_cost is None:
            return "Stopped at the budget"
        return dict(Run.State.choices).get(self.state, self.state.capitalize())

    @property
    def is_live(self) -> bool:
        return self.state in ("running", "waiting")

    @property
    def cost_text(self) -> str:
        return "unknown" if self.spending.cost is None else money(self.spending.cost)

    @property
    def cap_text(self) -> str:
        return "" if self.max_cost is None else money(self.max_cost)

    @property
    def saved_text(self) -> str:
        full = f"of {self.progress.saved + self.progress.votes:,} calls"
        return f"{full}, about {money(self.saved_cost)}" if self.saved_cost else full

    @property
    def conflict_text(self) -> str:
        return "" if self.conflict_rate is None else f"{self.conflict_rate:.1%}"

    @property
    def problems(self) -> list[tuple[str, int]]:
        counts = self.spending.statuses
        return [(label, counts[key]) for key, label in Answer.Status.choices if key != "parsed" and key in counts]

    @property
    def given(self) -> int:
        return self.progress.judged - self.progress.unread

    def sentences(self) -> list[str]:
        progress, spent = self.progress, self.spending
        lines = [
            f"{self.judge} has given {self.given:,} of {counted(progress.total, 'verdict')}. "
            f"This run: {counted(spent.calls, 'call')}, {spent.input_tokens:,} tokens in and {spent.output_tokens:,} "
            f"out, cost {self.cost_text}."
        ]
        if self.conflict_rate is not None:
            share = f"{progress.conflicts:,} of {progress.compared:,} ({self.conflict_text})"
            lines.append(f"The first vote changed with the order on {share}.")
        if progress.saved:
            lines.append(f"Stopping once the first votes settled it saved {progress.saved:,} {self.saved_text}.")
        lines += [f"{label}: {count:,} repl{'y' if count == 1 else 'ies'}." for label, count in self.problems]
        if progress.unread:
            lines.append(f"Left with no verdict, and first in the queue for people: {progress.unread:,}.")
        return lines + [self.remedy] * bool(self.remedy)


def state_of(run: Run) -> str:
    if run.state != Run.State.RUNNING or run.is_held:
        return run.state
    return "waiting" if runs.is_attended(run) else "interrupted"


def of(run: Run) -> Status:
    progress = Progress(**run.progress)
    spent = Spending(**run.spending) if run.spending else tallies.spending(run.answers.all())
    conflicts = progress.conflicts / progress.compared if progress.compared else None
    saved = progress.saved * spent.cost / spent.calls if spent.calls and spent.cost is not None else None
    name = run.version.judge.name
    remedy = _remedy(run.version) if 2 * progress.unread > progress.judged else ""
    return Status(run.pk, name, str(state_of(run)), run.error, run.max_cost, progress, spent, conflicts, saved, remedy)


def _remedy(version: Version) -> str:
    """From the version's latest unread replies, since a rerun has none of its own."""
    causes = Counter(version.answers.filter(value=None).order_by("-pk").values_list("status", flat=True)[:200])
    cause = max(_REMEDIES, key=causes.__getitem__)
    return f"Most items got no verdict. {Answer.Status(cause).label}. {_REMEDIES[cause]}"


def warnings(version: Version, batch: Batch | None = None) -> list[str]:
    from calibrate.audits import families

    kin = version.endpoint and families.warning(version.judge.project, version.spec.model, batch)
    found = (versions.outdated(version), tallies.model_change(tallies.reported_models(version)), kin)
    return [text for text in found if text]


def quote(project: Project, estimate: Estimate) -> str:
    def between(low: str, high: str) -> str:
        return low if low == high else f"{low} to {high}"

    if not estimate.items:
        return "There is nothing left to judge."
    calls = between(f"{estimate.calls_low:,}", f"{estimate.calls_high:,}") + " call" + "s" * (estimate.calls_high != 1)
    if not estimate.calls_high:
        price = "no calls, so it is free"
    elif estimate.cost_low is None or estimate.cost_high is None:
        price = f"{calls}, at an unknown price"
    else:
        price = f"{calls}, about {between(money(estimate.cost_low), money(estimate.cost_high))}"
    flagged = f" About {estimate.flagged:,} are too long or lack a reference, and will be flagged, not sent."
    said = f"{counted(estimate.items, 'item')} to judge: {price}.{flagged * bool(estimate.flagged)}"
    return f"{said} {funds.outlook(project, estimate)}".strip()
