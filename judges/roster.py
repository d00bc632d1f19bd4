"""Finding a project's judges by name, and seating panels."""

from collections.abc import Sequence

from annotations import db
from annotations.errors import InputError, quoted
from annotations.models import Item, Project
from judges.models import Judge


def named(project: Project, names: Sequence[str]) -> list[Judge]:
    judges = {judge.name: judge for judge in Judge.objects.filter(project=project)}
    for name in names:
        if name not in judges:
            raise InputError(f"There is no judge {quoted(name)}. This project has: {', '.join(judges) or 'none yet'}.")
    return [judges[name] for name in dict.fromkeys(names)]


def seat(project: Project, names: Sequence[str]) -> Judge:
    """The one judge named, or the panel of all of them, with its summaries built."""
    from judges import summaries  # NumPy stays out of start-up.

    voters = {voter for judge in named(project, names) for voter in judge.voters}
    members = list(Judge.objects.filter(pk__in=voters))
    if len(members) == 1:
        return members[0]
    name = " + ".join(member.name for member in members)
    panel, _ = Judge.objects.get_or_create(project=project, name=name, defaults={"members": sorted(voters)})
    if not panel.members:
        raise InputError(f"A panel of these would be called {quoted(name)}, which already names a judge.")
    for items in db.chunks(list(Item.objects.filter(batch__project=project).values_list("pk", flat=True))):
        summaries.refresh(project, [panel.pk], items)
    return panel
