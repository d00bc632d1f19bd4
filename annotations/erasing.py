"""Erasing items' texts. Their labels stay, so the figures do."""

from collections.abc import Iterable

from annotations import db
from annotations.models import Content, Item, Project, Task
from annotations.texts import Texts

ERASED = "[erased]"


def erase(project: Project, item_ids: Iterable[int]) -> None:
    """Removes the texts and notes, and takes the items out of the queue for good.

    The items of one purge share a number. The estimate treats them as a batch of their own, whose labelling has
    stopped, so that one that will never be labelled does not hold up the rest.
    """
    body = Texts(ERASED, [ERASED] * (2 if project.pairs else 1)).dump()
    with db.locked(project.pk) as current:
        number = current.revision + 1
        db.touch(project.pk)
    for chunk in db.chunks(item_ids):
        with db.locked(project.pk):
            items = Item.stored.filter(pk__in=chunk, batch__project=project)
            Content.objects.filter(item__in=items).update(body=body)
            tasks = Task.objects.filter(item__in=items)
            tasks.filter(state=Task.State.OPEN).update(state=Task.State.BARRED, expires=None)
            tasks.update(note="")
            items.filter(purged=0).update(purged=number, wanted=0, standing="")
            db.touch(project.pk)
