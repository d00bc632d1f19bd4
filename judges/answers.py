"""The stored answers: picking up where a version left off, keeping new ones, and publishing them as verdicts."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields

from django.db import connection

from annotations import bulk, db, sql
from annotations.models import Content
from annotations.texts import Texts
from judges import replies, summaries
from judges.cases import Case, Docket, Outcome
from judges.engine import Entry
from judges.models import Answer, Verdict, Version
from judges.sampling import Ballot

_ITEMS_A_READ = 50
_KEY = ["version_id", "item_id", "criterion_id", "order", "sample"]
_CONTENT = [*(field.name for field in fields(Outcome)), "request", "run_id", "published"]
_VOTE = ["item_id", "criterion_id", "order", "sample", "value", "cost_usd"]


def cases(version: Version, item_ids: Iterable[int]) -> Iterator[Case]:
    """Each with the answers that it already has, and those that any version of this judge got for the same request."""
    project = version.judge.project
    kin = Version.objects.filter(judge__project=project, name=version.name, endpoint=version.endpoint)
    kin_ids = set(kin.values_list("pk", flat=True))
    for chunk in db.chunks(item_ids, _ITEMS_A_READ):
        docket = Docket(project, version.spec)  # Afresh, since an example may have been purged.
        bodies = dict(Content.objects.filter(item__in=chunk, item__purged=0).values_list("item", "body"))
        made = (case for pk in chunk if pk in bodies for case in docket.cases(pk, Texts.load(bodies[pk])))
        found = {(case.item, case.rubric.criterion): case for case in made}
        stored = Answer.objects.filter(version=version, item__in=list(bodies))
        for item, criterion, order, sample, status, value, chances, published in stored.values_list(
            "item", "criterion", "order", "sample", "status", "value", "probabilities", "published"
        ):
            case = found[item, criterion]
            if status == Answer.Status.FAILED:
                case.failed_before = True
            else:
                case.cast[order, sample] = Ballot(status, value, chances is not None)
                case.unpublished |= not published
        if version.endpoint:
            _find_copies(kin_ids, [case for case in found.values() if case.wanted()])
        yield from found.values()


def _find_copies(version_ids: set[int], unsettled: list[Case]) -> None:
    asking = defaultdict(list)
    for case in unsettled:
        for order in case.requests:
            asking[case.digest(order)].append(case)
    # A wider window may since have been given to the server, so what was too long is tried again.
    equal = Answer.objects.filter(request__in=list(asking), bought=True).exclude(status__in=("failed", "too_long"))
    for answer in equal:
        copy = Outcome(answer.status, answer.reply, answer.value, answer.probabilities, answer.model)
        for case in asking[answer.request] if answer.version_id in version_ids else ():
            case.copies[answer.order, answer.sample] = copy


@contextmanager
def _unflushed(project_id: int) -> Iterator[None]:
    """The project's lock, with a commit that outlives this process but does not wait for the disk.

    Publishing flushes it within about a second, so a power cut costs no more than asking those calls again.
    """
    relaxed = connection.vendor == "sqlite" and not connection.in_atomic_block
    with connection.cursor() as cursor:
        if relaxed:
            cursor.execute("PRAGMA synchronous=NORMAL")
        try:
            with db.locked(project_id):
                if connection.vendor == "postgresql":
                    cursor.execute("SET LOCAL synchronous_commit = off")
                yield
        finally:
            if relaxed:
                cursor.execute("PRAGMA synchronous=FULL")


def store(version: Version, entries: Sequence[Entry], run_id: int | None) -> None:
    """Only a failure is ever replaced. An answer loses its text if its item or an example was purged meanwhile.

    A run's answers are charged to their batches' budgets.
    """
    quote, table = connection.ops.quote_name, Answer._meta.db_table
    statement = (
        f"INSERT INTO {table} ({', '.join(map(quote, _KEY + _CONTENT))}) "
        f"VALUES ({', '.join(['%s'] * len(_KEY + _CONTENT))}) "
        f"ON CONFLICT ({', '.join(map(quote, _KEY))}) DO UPDATE "
        f"SET {', '.join(f'{column} = excluded.{column}' for column in map(quote, _CONTENT))} "
        f"WHERE {table}.status = 'failed'"
    )
    with _unflushed(version.judge.project_id), connection.cursor() as cursor:
        items = list({item for case, *_ in entries for item in (case.item, *case.examples)})
        found = sql.rows(f"SELECT id, batch_id, purged FROM annotations_item WHERE id IN ({sql.marks(items)})", *items)
        purged, batches = {pk for pk, _, number in found if number}, {pk: batch for pk, batch, _ in found}
        rows, charges = [], defaultdict[int, float](float)
        for case, slot, outcome in entries:
            if run_id and outcome.cost_usd:
                charges[batches[case.item]] += outcome.cost_usd
            content = {name: getattr(outcome, name, None) for name in _CONTENT}
            content |= {"status": str(outcome.status), "probabilities": _json(outcome.probabilities), "run_id": run_id}
            erased = not purged.isdisjoint((case.item, *case.examples))
            content |= {"request": "", "reply": ""} if erased else {"request": case.digest(slot[0])}
            rows.append(
                (version.pk, case.item, case.rubric.criterion, *slot, *(content | {"published": False}).values())
            )
        cursor.executemany(statement, rows)
        for batch, dollars in charges.items():
            sql.run("UPDATE annotations_batch SET judge_cost = judge_cost + %s WHERE id = %s", dollars, batch)


def _json(chances: dict[str, float] | None) -> str | None:
    return json.dumps(chances) if chances else None


def publish(version: Version, closed: Iterable[Case]) -> list[int]:
    """Writes the cases' new verdicts and summaries, and returns their items. Call it under the project's lock.

    A case that still wants votes is held back: one order alone, for instance, would carry the position bias.
    """
    ready = {(case.item, case.rubric.criterion) for case in closed if case.unpublished and not case.wanted()}
    items = sorted({item for item, _ in ready})
    new = Answer.objects.filter(version=version, item__in=items, published=False).exclude(status=Answer.Status.FAILED)
    pks, rows = [], []
    for pk, status, reply, chances, *vote in new.values_list("pk", "status", "reply", "probabilities", *_VOTE):
        if (vote[0], vote[1]) in ready:
            note = "" if status == Answer.Status.PARSED else f"{Answer.Status(status).label}. "
            pks.append(pk)
            rows.append((*vote, _json(chances), (note + replies.explanation(reply)).strip(), version.pk, 0))
    if rows:
        bulk.insert(Verdict, [*_VOTE, "probabilities", "rationale", "judge_id", "digest"], rows)
        for chunk in db.chunks(pks):
            Answer.objects.filter(pk__in=chunk).update(published=True)
        summaries.refresh(version.judge.project, [version.pk], items)
    return items
