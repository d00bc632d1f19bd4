"""Asks for the votes that cases need, many at once. Threads only make the calls; all else is on the caller's thread.

A call's place is given to another only once its answer is in the ledger, so a crash loses no more than what was in
flight. A call is sent only if the cap would hold even though it, and all those in flight, cost the most that they can.
"""

import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from judges.cases import Case, Outcome
from judges.models import Answer, Version
from judges.prices import Tariff
from judges.providers import Client, Completion, ProviderError
from judges.sampling import Ballot, Slot

TICK = 1.0
MAX_FAILURES_IN_A_ROW = 20
_FREE_A_STEP = 500


class Entry(NamedTuple):
    case: Case
    slot: Slot
    outcome: Outcome


class Ledger:
    """Where the engine's results go. This one keeps them in memory."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def store(self, entries: list[Entry]) -> None:
        self.entries += entries

    def risk(self, dollars: float) -> None:
        """Told, before each sending under a cap, the most that can be billed beyond what has been stored."""

    def funds(self) -> float | None:
        """What may still be spent, where others spend from the same sum. It replaces the allowance at every tick."""
        return None

    def close(self, case: Case) -> None:
        """The engine will ask for nothing more about this case."""

    def tick(self, held_back: bool) -> bool:
        """Called about every TICK seconds, and at the end. False stops the engine."""
        return True


class Engine:
    def __init__(
        self,
        version: Version,
        ledger: Ledger,
        allowance: float | None = None,
        *,
        patient: bool = True,
        stand_in: Tariff | None = None,
    ) -> None:
        """`stand_in` prices the calls for the allowance alone. What is stored is always the version's own price."""
        self.version, self.ledger, self.allowance, self.patient = version, ledger, allowance, patient
        self.tariff = Tariff.of(version)
        self._meter = stand_in or self.tariff
        self.capped = self.stopped = False
        self.spent = self.unaccounted = self._dearest = 0.0
        self._ready: deque[tuple[Case, Slot]] = deque()
        self._flying: dict[Future[Completion], tuple[Case, Slot, float]] = {}
        self._landed: SimpleQueue[Future[Completion]] = SimpleQueue()
        self._entries: list[Entry] = []
        self._open: set[Case] = set()
        self._client: Client | None = None
        self._error: ProviderError | None = None
        self._failures = 0
        self._limit = version.endpoint.concurrency if version.endpoint else 1
        self._width = 1 if patient else self._limit  # The first call goes alone, in case the key or model is wrong.

    def stop(self) -> None:
        self.stopped = True
        if self._client:
            self._client.stop()

    def run(self, cases: Iterable[Case]) -> None:
        """Returns when the calls in flight have been stored, whatever ended the work."""
        self._cases, next_tick = iter(cases), time.monotonic() + TICK
        with ExitStack() as self._resources, ThreadPoolExecutor(self._limit) as self._pool:
            try:
                while self._step():
                    if time.monotonic() >= next_tick:
                        self._tick()
                        next_tick = time.monotonic() + TICK
            finally:
                if self._client:
                    self._client.stop()
        for case in self._open:
            self.ledger.close(case)
        self.ledger.tick(False)
        if self._error:
            raise self._error

    def _tick(self) -> None:
        if not self.ledger.tick(bool(self._client and self._client.not_before > time.monotonic())):
            self.stop()
        if (funds := self.ledger.funds()) is not None:
            self.allowance = self.spent + funds

    def _step(self) -> bool:
        more = not self.stopped and self._send()
        if self._flying and not self._entries:
            with suppress(Empty):
                self._land(self._landed.get(timeout=0 if more else 0.2))
        while not self._landed.empty():
            self._land(self._landed.get())
        entries, self._entries = self._entries, []
        if entries:
            self.ledger.store(entries)
        for case, slot, outcome in entries:
            case.awaited -= 1
            if outcome.status == Answer.Status.FAILED:
                case.failed = True
            else:
                case.cast[slot] = Ballot(outcome.status, outcome.value, outcome.probabilities is not None)
                case.unpublished = True
            if not case.awaited:
                self._advance(case)
        return bool(more or self._flying or entries)

    def _advance(self, case: Case) -> None:
        slots = [] if case.failed else case.wanted()
        case.awaited = len(slots)
        if slots:
            self._open.add(case)
        else:
            self._open.discard(case)
            self.ledger.close(case)
        for slot in slots:
            if outcome := case.without_call(slot):
                self._entries.append(Entry(case, slot, outcome))
            else:
                self._ready.append((case, slot))

    def _send(self) -> bool:
        """Fills the free places. True if it broke off to let other work in, with more to do at once."""
        calls: list[tuple[Case, Slot, float]] = []
        reserved, taken = self.unaccounted + sum(ceiling for *_, ceiling in self._flying.values()), 0
        while len(self._flying) + len(calls) < self._width and taken < _FREE_A_STEP:
            if not self._ready:
                if (case := next(self._cases, None)) is None:
                    break
                self._advance(case)
                taken += 1
                continue
            case, slot = self._ready[0]
            ceiling = 0.0
            if self.allowance is not None:
                request = case.requests[slot[0]]
                ceiling = max(self._dearest, self._meter.ceiling(request.system + request.user, request.max_tokens))
                if self.spent + reserved + ceiling > self.allowance:
                    self.capped = self.stopped = not (self._flying or calls or self._entries)
                    break
            reserved += ceiling
            calls.append((*self._ready.popleft(), ceiling))
        if calls and self.allowance is not None:
            self.ledger.risk(reserved)
        for call in calls:
            future = self._pool.submit(self._connected().ask, call[0].requests[call[1][0]])
            self._flying[future] = call
            future.add_done_callback(self._landed.put)
        return taken == _FREE_A_STEP

    def _connected(self) -> Client:
        if self._client is None:
            assert self.version.endpoint
            client = Client(self.version.endpoint, patient=self.patient, repeat_billable=self.allowance is None)
            self._client = self._resources.enter_context(client)
        return self._client

    def _land(self, future: Future[Completion]) -> None:
        case, slot, ceiling = self._flying.pop(future)
        try:
            completion = future.result()
        except ProviderError as error:
            return self._fail(error)
        if completion.status == "failed" and not completion.text:  # It was stopped before it was sent.
            return None
        cost = self._meter.cost(completion.usage)
        self.spent += cost or 0
        self.unaccounted += ceiling if cost is None else 0
        self._dearest, self._width = max(self._dearest, cost or 0), self._limit
        price = cost if self._meter is self.tariff else self.tariff.cost(completion.usage)
        self._entries.append(Entry(case, slot, case.read(slot[0], completion, price)))
        # Items that failed before may always fail, and must not keep a retry from reaching the others.
        self._failures = self._failures + (not case.failed_before) if completion.status == "failed" else 0
        if self._failures >= MAX_FAILURES_IN_A_ROW:
            self._fail(ProviderError(f"{self._failures} calls in a row failed. {completion.text} Try again later."))
        return None

    def _fail(self, error: ProviderError) -> None:
        self._error = self._error or error
        self.stop()
