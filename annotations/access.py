"""Fetching is checking: outsiders get 404, and annotators get 403 from a lead's pages."""

from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest

from annotations import sql
from annotations.models import Annotator, Project, Role, Task, User


def user_of(request: HttpRequest) -> User:
    assert isinstance(request.user, User), "LoginRequiredMiddleware lets no anonymous request through"
    return request.user


def role_in(project: Project, user: User) -> str | None:
    if user.is_admin:
        return Role.LEAD
    roles = sql.rows(
        "SELECT role FROM annotations_membership WHERE project_id = %s AND user_id = %s", project.pk, user.pk
    )
    return roles[0][0] if roles else None


def projects_of(user: User) -> QuerySet[Project]:
    projects = Project.objects.filter(deleting=False).order_by("archived", "-pk")
    return projects if user.is_admin else projects.filter(memberships__user=user)


def may_create_projects(user: User) -> bool:
    return user.is_admin or user.memberships.filter(role=Role.LEAD).exists()


def _project_and_role(request: HttpRequest, slug: str) -> tuple[Project, str]:
    for project in sql.fetch(Project, "slug = %s AND NOT deleting", slug):
        if role := role_in(project, user_of(request)):
            return project, role
    raise Http404


def member_project(request: HttpRequest, slug: str) -> Project:
    return _project_and_role(request, slug)[0]


def led_project(request: HttpRequest, slug: str) -> Project:
    project, role = _project_and_role(request, slug)
    if role != Role.LEAD:
        raise PermissionDenied
    return project


def own_task(project: Project, user: User, task_id: UUID | str) -> Task:
    try:
        pk = UUID(str(task_id))
    except ValueError:
        raise Http404 from None
    theirs = "task.id = %s AND annotator.id = annotator_id AND project_id = %s AND user_id = %s"
    for task, annotator in sql.joined((Task, Annotator), theirs, pk, project.pk, user.pk):
        task.annotator = annotator
        return task
    raise Http404
