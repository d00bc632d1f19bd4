"""Fetching is checking: outsiders get 404, and annotators get 403 from a lead's pages."""

from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from annotations.models import Membership, Project, Role, Task, User


def user_of(request: HttpRequest) -> User:
    assert isinstance(request.user, User), "LoginRequiredMiddleware lets no anonymous request through"
    return request.user


def role_in(project: Project, user: User) -> str | None:
    if user.is_admin:
        return Role.LEAD
    return Membership.objects.filter(project=project, user=user).values_list("role", flat=True).first()


def projects_of(user: User) -> QuerySet[Project]:
    projects = Project.objects.filter(deleting=False).order_by("archived", "-pk")
    return projects if user.is_admin else projects.filter(memberships__user=user)


def may_create_projects(user: User) -> bool:
    return user.is_admin or user.memberships.filter(role=Role.LEAD).exists()


def member_project(request: HttpRequest, slug: str) -> Project:
    return get_object_or_404(projects_of(user_of(request)), slug=slug)


def led_project(request: HttpRequest, slug: str) -> Project:
    project = member_project(request, slug)
    if role_in(project, user_of(request)) != Role.LEAD:
        raise PermissionDenied
    return project


def own_task(project: Project, user: User, task_id: UUID | str) -> Task:
    try:
        pk = UUID(str(task_id))
    except ValueError:
        raise Http404 from None
    tasks = Task.objects.select_related("annotator")
    return get_object_or_404(tasks, pk=pk, annotator__project=project, annotator__user=user)
