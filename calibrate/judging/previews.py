"""The exact messages that a draft or a version would send."""

from dataclasses import dataclass

from annotations.errors import InputError, quoted
from annotations.models import Item, Project
from annotations.texts import Texts
from judges.cases import Docket
from judges.specs import Spec


@dataclass
class Preview:
    item_id: str | None
    criterion: str
    order: str
    system: str
    user: str


def messages(project: Project, spec: Spec, key: str = "") -> list[Preview]:
    """For the item with this id, or the newest batch's first, or a stand-in. One for each criterion and order."""
    batches = list(project.batches.all())
    kept = Item.objects.filter(purged=0, batch__in=batches if key else batches[:1])
    item = (kept.filter(key=key.replace("\0", "")) if key else kept).first()
    content = item.content if item else None
    if key and content is None:
        raise InputError(f"There is no item {quoted(key)}. The Items tab lists their ids.")
    texts = content.texts if content else Texts("(the prompt)", ["(a response)"] * (1 + spec.is_pair))
    return [
        Preview(content.item.key if content else None, case.rubric.name, order, request.system, request.user)
        for case in Docket(project, spec).cases(content.pk if content else 0, texts)
        for order, request in case.requests.items()
        if not spec.is_baseline
    ]
