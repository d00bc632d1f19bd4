"""The engine's ledger in the database: answers are stored at once, and verdicts reach the queue every second."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import groupby

from annotations import db
from annotations.errors import InputError
from calibrate import jobs
from calibrate.judging import funds
from calibrate.routing import refresh
from judges import answers, tallies
from judges.cases import Case
from judges.engine import Engine, Entry, Ledger
from judges.models import Run, Version
from judges.prices import Tariff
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
        self.run, self.run_id, self.tell, self.at_risk = run, run.pk, tell, run.at_risk
        self.payer: int | None = None  # The batch whose budget bounds the work in hand.
        self._covered = 0.0
        self.spending = tallies.spending(run.answers.all())
        self.progress = Progress(total=items * len(version.spec.rubrics))
        self._row = Run.objects.filter(pk=run.pk, holder=run.holder)
        self._write()

    def _write(self) -> None:
        self.run.progress, self.run.spending = asdict(self.progress), asdict(self.spending)
        self._row.update(progress=self.run.progress, spending=self.run.spending)

    def store(self, entries: list[Entry]) -> None:
        super().store(entries)
        for entry in entries:
            self.spending.count(entry.outcome)

    def funds(self) -> float | None:
        return None if self.payer is None else funds.left(self.payer)

    def risk(self, dollars: float) -> None:
        """Written with room to spare, so that few sendings have to wait for a write."""
        if dollars > self._covered:
            self._covered = _HEADROOM * dollars
            self._row.update(at_risk=self.at_risk + self._covered)

    def settle(self, unaccounted: float) -> None:
        """Ends one engine's work. The spending is counted afresh, since a retry replaces the failures."""
        self.at_risk, self._covered = self.at_risk + unaccounted, 0.0
        self._row.update(at_risk=self.at_risk)
        self.spending = tallies.spending(self.run.answers.all())
        self._write()

    def close(self, case: Case) -> None:
        super().close(case)
        self.progress.count(case)

    def tick(self, held_back: bool) -> bool:
        published = bool(self._closed)
        super().tick(held_back)
        if published:  # A judge's first verdicts change the rule, and so the places of the items that have none.
            refresh.reorder(self.version.judge.project)
        self.progress.held_back = held_back
        self._write()
        self.tell(self.run)
        wanted = self._row.filter(state=Run.State.RUNNING, max_cost=self.run.max_cost)
        return wanted.exists() and not jobs.stopping.is_set()


def carry_out(version: Version, run: Run, tell: Callable[[Run], None]) -> Run.State | None:
    """Returns the state that the run has reached, or None if it was stopped from outside."""
    items = list(tallies.items_in(version, run.batch, run.items).values_list("batch", "pk"))
    books, capped = Books(version, run, len(items), tell), False
    budgeted = funds.binds(version.judge.project, Tariff.of(version), run.max_cost)
    for books.payer, portion in groupby(items, lambda item: item[0] if budgeted else None):
        spent = books.spending.known_cost + books.at_risk
        engine = Engine(version, books, books.funds() if run.max_cost is None else run.max_cost - spent)
        try:
            engine.run(answers.cases(version, (pk for _, pk in portion)))
        except InputError:
            books.settle(engine.unaccounted)
            raise
        books.settle(engine.unaccounted)
        if engine.stopped and not engine.capped:
            return None
        capped |= engine.capped
    return Run.State.CAPPED if capped else Run.State.DONE
