"""The engine's ledger in the database: answers are stored at once, and verdicts reach the queue every second."""

from collections.abc import Callable
from dataclasses import asdict

from annotations import db
from calibrate import jobs
from calibrate.routing import refresh
from judges import answers
from judges.cases import Case
from judges.engine import Entry, Ledger
from judges.models import Run, Version
from judges.tallies import Progress

_CASES_A_TRANSACTION = 500
_HEADROOM = 1.1


class Shelf(Ledger):
    """For judging outside a run."""

    run_id: int | None = None

    def __init__(self, version: Version) -> None:
        self.version = version
        self._closed: list[Case] = []

    def store(self, entries: list[Entry]) -> None:
        answers.store(self.version, entries, self.run_id)

    def close(self, case: Case) -> None:
        if case.unpublished:
            self._closed.append(case)

    def tick(self, held_back: bool) -> bool:
        project, closed, self._closed = self.version.judge.project, self._closed, []
        for cases in db.chunks(closed, _CASES_A_TRANSACTION):
            with db.locked(project.pk):
                items = answers.publish(self.version, cases)
                refresh.Order(project).apply(items)
                db.touch(project.pk)
        return True


class Books(Shelf):
    """For a run that this process holds. It ends the work once the run is paused, changed or taken over."""

    def __init__(self, version: Version, run: Run, items: int, tell: Callable[[Run], None]) -> None:
        super().__init__(version)
        self.run, self.run_id, self.tell, self._inherited_risk = run, run.pk, tell, run.at_risk
        self._covered = 0.0
        self.progress = Progress(total=items * len(version.spec.rubrics))
        self._row = Run.objects.filter(pk=run.pk, holder=run.holder)
        self._row.update(progress=asdict(self.progress))

    def risk(self, dollars: float) -> None:
        """Written with room to spare, so that few sendings have to wait for a write."""
        if dollars > self._covered:
            self.settle(_HEADROOM * dollars)

    def settle(self, at_risk: float) -> None:
        self._covered = at_risk
        self._row.update(at_risk=self._inherited_risk + at_risk)

    def close(self, case: Case) -> None:
        super().close(case)
        self.progress.count(case)

    def tick(self, held_back: bool) -> bool:
        published = bool(self._closed)
        super().tick(held_back)
        if published:  # A judge's first verdicts change the rule, and so the places of the items that have none.
            refresh.reorder(self.version.judge.project)
        self.progress.held_back = held_back
        self.run.progress = asdict(self.progress)
        self._row.update(progress=self.run.progress)
        self.tell(self.run)
        wanted = self._row.filter(state=Run.State.RUNNING, max_cost=self.run.max_cost)
        return wanted.exists() and not jobs.stopping.is_set()
