"""A project's settings, read from text in the same way for the command, the API and the page."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from annotations import activity, db, demand
from annotations.budget import Budget
from annotations.errors import InputError, quoted
from annotations.models import Project, User
from calibrate.files import records
from calibrate.models.routing import Routing
from calibrate.routing.choices import STRATEGIES, active_judge, routing_of
from judges import roster
from judges.models import Judge

_UNSET = ("", "none", "default", "auto")


def _share(text: str) -> float:
    share = (records.amount(text.removesuffix("%")) or 0) / (100 if text.endswith("%") else 1)
    if share > 1:
        raise ValueError(f"{quoted(text)} is not a share. Give one such as 0.25 or 25%.")
    return share


def _price(text: str) -> float | None:
    return None if text.lower() in _UNSET else records.amount(text.removeprefix("$"))


def _whole(low: int, high: int, text: str) -> int:
    if text not in map(str, range(low, high + 1)):
        raise ValueError(f"{quoted(text)} is not a whole number from {low} to {high}.")
    return int(text)


def _check_share(text: str) -> float:
    if _share(text) > 0.5:
        raise ValueError("at most half of the items can be checks. 5% is usual.")
    return _share(text)


def _strategy(text: str) -> str:
    if text.lower() not in STRATEGIES:
        raise ValueError(f"{quoted(text)} is not a strategy. Use {', '.join(STRATEGIES)}.")
    return text.lower()


PARSERS: dict[str, Callable[[str], Any]] = {
    "strategy": _strategy,
    "audit_share": lambda text: None if text.lower() in _UNSET else _share(text),
    "budget": lambda text: str(Budget.parse(text) or ""),
    "labels_per_item": partial(_whole, 1, 20),
    "overlap": _share,
    "check_share": _check_share,
    "practice": partial(_whole, 0, 50),
    "price_per_label": _price,
    "hourly_rate": _price,
}


def current(project: Project) -> dict[str, Any]:
    """Null stands for: no judge yet, the default audit share, no cap, or no price."""
    judge = active_judge(project)
    voters = Judge.objects.filter(pk__in=judge.voters if judge else [])
    settings = {"judge": [voter.name for voter in voters], "strategy": routing_of(project).strategy}
    own = {key: getattr(project, key) for key in PARSERS if key not in settings}
    return settings | own | {"budget": project.budget or None}


def configure(
    project: Project, changes: Mapping[str, str], judges: Sequence[str] = (), *, actor: User | None = None
) -> None:
    """Applies all the changes or none. Several `judges` make a panel. The queue follows at the next routing."""
    values = {key: _parsed(key, text) for key, text in changes.items()}
    for price, other in (("price_per_label", "hourly_rate"), ("hourly_rate", "price_per_label")):
        if values.get(price) is not None:
            values.setdefault(other, None)
    settings = current(project)
    after = settings | values
    if str(after["budget"]).startswith("$") and not (
        after["hourly_rate"] if after["price_per_label"] is None else after["price_per_label"]
    ):
        raise InputError("A budget in dollars needs a price per label or an hourly rate above zero. Set one with it.")

    routed = {"strategy": values.pop("strategy")} if "strategy" in values else {}
    if judges:
        routed["judge"] = roster.seat(project, judges)
    with db.locked(project.pk) as before:
        Project.objects.filter(pk=project.pk).update(**values, revision=before.revision + 1)
        Routing.objects.update_or_create(project=project, defaults=routed | {"not_before": None})
    project.refresh_from_db()
    if changed := [f"{key} to {value}" for key, value in current(project).items() if value != settings[key]]:
        activity.record(project, actor, f"Set {', '.join(changed)}.")
    if (before.labels_per_item, before.overlap) != (project.labels_per_item, project.overlap):
        demand.recount_project(project)


def _parsed(key: str, text: str) -> Any:
    if key not in PARSERS:
        raise InputError(f"{quoted(key)} is not a setting. The settings are: judge, {', '.join(PARSERS)}.")
    try:
        return PARSERS[key](text.strip())
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None
