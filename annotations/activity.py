"""The log of who changed, exported or deleted what."""

from annotations.models import Event, Project, User


def record(project: Project | None, user: User | None, text: str) -> None:
    """`text` is a sentence without its subject, such as "Exported the gold labels." No user means the command line."""
    Event.objects.create(project=project, actor=user.email if user else "", text=text.replace("\0", ""))
