from annotations.models.accounts import ApiToken, Invitation, Membership, Role, User
from annotations.models.history import Event, Rubric
from annotations.models.items import Batch, Content, Criterion, Item
from annotations.models.labels import Annotator, Label, Task
from annotations.models.projects import Intake, Project, Staged

__all__ = [
    "Annotator",
    "ApiToken",
    "Batch",
    "Content",
    "Criterion",
    "Event",
    "Intake",
    "Invitation",
    "Item",
    "Label",
    "Membership",
    "Project",
    "Role",
    "Rubric",
    "Staged",
    "Task",
    "User",
]
