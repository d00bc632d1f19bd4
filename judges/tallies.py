"""What a run has done and cost, and what a new one would."""

from dataclasses import dataclass, field

from django.db.models import Avg, Count, Exists, Min, OuterRef, QuerySet, Sum

from annotations.models import Batch, Item
from judges import sampling
from judges.cases import Case, Outcome
from judges.models import Answer, Version
from judges.prices import Tariff, Usage

CHARACTERS_A_TOKEN = 4
USUAL_REPLY_TOKENS = 250
_SAMPLED_ITEMS = 200


@dataclass
class Progress:
    """Counts of cases, each one item on one criterion. They cover the run's items, whichever run paid for them."""

    total: int = 0
    judged: int = 0
    failed: int = 0
    unread: int = 0
    compared: int = 0
    conflicts: int = 0
    votes: int = 0
    saved: int = 0
    weighted: int = 0
    held_back: bool = False

    def count(self, case: Case) -> None:
        if case.wanted():
            self.failed += case.failed
            return
        ballots = case.cast.values()
        self.judged += 1
        self.votes += len(ballots)
        self.weighted += any(ballot.weighted for ballot in ballots)
        if all(ballot.value is None for ballot in ballots):
            self.unread += 1
        else:
            self.saved += len(sampling.full(case.spec, case.shown)) - len(ballots)
        first = [case.cast[slot].value for slot in (("ab", 0), ("ba", 0)) if slot in case.cast]
        if len(first) == 2 and None not in first:
            self.compared += 1
            self.conflicts += first[0] != first[1]


@dataclass
class Spending:
    """`cost` is None if any reply's is unknown. `statuses` counts every answer, bought or not."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    known_cost: float = 0.0
    statuses: dict[str, int] = field(default_factory=dict)

    def count(self, outcome: Outcome) -> None:
        status = str(outcome.status)
        self.statuses[status] = self.statuses.get(status, 0) + 1
        self.calls += outcome.bought
        self.input_tokens += outcome.input_tokens
        self.output_tokens += outcome.output_tokens
        self.known_cost += outcome.cost_usd or 0
        unpriced = outcome.cost_usd is None and status != Answer.Status.FAILED
        self.cost = None if unpriced or self.cost is None else self.known_cost


def spending(answers: QuerySet[Answer]) -> Spending:
    found, unpriced = Spending(), 0
    sums = (Count("pk"), Count("cost_usd"), Sum("cost_usd", default=0.0), Sum("input_tokens"), Sum("output_tokens"))
    for status, bought, count, priced, cost, read, written in answers.values_list("status", "bought").annotate(*sums):
        found.statuses[status] = found.statuses.get(status, 0) + count
        found.calls += count * bought
        found.input_tokens += read
        found.output_tokens += written
        found.known_cost += cost
        unpriced += count - priced if status != Answer.Status.FAILED else 0
    found.cost = None if unpriced else found.known_cost
    return found


def reported_models(version: Version) -> dict[str, int]:
    """The names that the provider gave, oldest first, and the number of answers under each."""
    rows = version.answers.exclude(model="").values_list("model").annotate(Count("pk"), first=Min("pk"))
    return {model: count for model, count, _ in rows.order_by("first")}


def model_change(models: dict[str, int]) -> str | None:
    if len(models) < 2:
        return None
    names = ", then ".join(f"{model} ({count:,} repl{'y' if count == 1 else 'ies'})" for model, count in models.items())
    return (
        f"The model changed under this version: the provider reported {names}. Its figures mix them. "
        "Make a new version that names one dated model."
    )


def items_in(version: Version, batch: Batch | None, chosen: list[int] | None = None) -> QuerySet[Item]:
    """In the order of judging: the newest batch first, and at random within it, so that a part is a fair sample."""
    items = Item.objects.filter(batch__project=version.judge.project_id, purged=0).order_by("-batch_id", "u")
    items = items if batch is None else items.filter(batch=batch)
    return items if chosen is None else items.filter(pk__in=chosen)


@dataclass
class Estimate:
    """The low ends are for opening votes that always settle an item, and the high ends for ones that never do."""

    items: int
    calls_low: int
    calls_high: int
    cost_low: float | None
    cost_high: float | None
    flagged: int
    measured: bool
    batches: list[str]


def estimate(version: Version, batch: Batch | None = None, chosen: list[int] | None = None) -> Estimate:
    """From a sample of the items still to judge, and from the lengths of this version's replies once it has some."""
    from judges import answers  # NumPy stays out of start-up.

    own = Answer.objects.filter(version=version, item=OuterRef("pk"))
    waiting = items_in(version, batch, chosen).filter(~Exists(own) | Exists(own.filter(published=False)))
    sizes = dict(waiting.order_by().values_list("batch").annotate(Count("pk")))
    batches = list(Batch.objects.filter(pk__in=sizes).values_list("name", flat=True))
    count, spec, tariff = sum(sizes.values()), version.spec, Tariff.of(version)
    sample = list(waiting.order_by("v").values_list("pk", flat=True)[:_SAMPLED_ITEMS])
    measured = version.answers.filter(output_tokens__gt=0)[:1000].aggregate(mean=Avg("output_tokens"))["mean"]
    reply = round(measured or min(spec.max_tokens, USUAL_REPLY_TOKENS))
    calls, costs, flagged = [0, 0], [0.0, 0.0], set()
    for case in answers.cases(version, sample):
        wanted, request = case.wanted(), case.requests[case.shown[0]]
        free = [outcome for slot in wanted if (outcome := case.without_call(slot))]
        if any(outcome.status in ("too_long", "no_reference") for outcome in free):
            flagged.add(case.item)
        elif wanted:
            size = len((request.system + request.user).encode()) // CHARACTERS_A_TOKEN
            for end, number in enumerate((len(wanted) - len(free), len(case.to_buy()))):
                calls[end] += number
                costs[end] += number * (tariff.cost(Usage(size, reply)) or 0)
    times = count / max(1, len(sample))
    low, high = (cost * times if tariff.is_known else None for cost in costs)
    fewest, most, unsent = (round(number * times) for number in (*calls, len(flagged)))
    return Estimate(count, fewest, most, low, high, unsent, bool(measured), batches)
