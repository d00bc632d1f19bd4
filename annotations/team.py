"""What a lead can do to the people of a project."""

from django.utils import timezone

from annotations import access, activity, db
from annotations.demand import recount_project
from annotations.errors import InputError
from annotations.models import Annotator, Membership, Project, Role, Task, User


def _keep_a_lead(membership: Membership, actor: User) -> None:
    leads = membership.project.memberships.filter(role=Role.LEAD).exclude(pk=membership.pk)
    if not actor.is_admin and not leads.exists():
        raise InputError("A project needs a lead. Make someone else one first.")


def set_role(membership: Membership, role: str, actor: User) -> None:
    with db.locked(membership.project_id) as project:
        if role != Role.LEAD:
            _keep_a_lead(membership, actor)
            _withdraw_links(membership)
        Membership.objects.filter(pk=membership.pk).update(role=role)
        activity.record(
            project, actor, f"Made {membership.user.email} {'a lead' if role == Role.LEAD else 'an annotator'}."
        )


def remove(membership: Membership, actor: User) -> None:
    """Ends their access and their leases. Their labels stay, and still count."""
    with db.locked(membership.project_id) as project:
        _keep_a_lead(membership, actor)
        _withdraw_links(membership)
        theirs = project.annotators.filter(user=membership.user)
        theirs.update(active=False)
        Task.objects.filter(annotator__in=theirs, state=Task.State.OPEN).update(expires=timezone.now())
        project.tokens.filter(user=membership.user).delete()
        membership.delete()
        activity.record(project, actor, f"Removed {membership.user.email} from the team.")
    recount_project(project)


def _withdraw_links(membership: Membership) -> None:
    """A former lead could use an invitation that they had made, or seen, to come back."""
    if membership.role == Role.LEAD:
        membership.project.invitations.all().delete()


def set_aside(annotator: Annotator, aside: bool, actor: User) -> None:
    """Takes a person's labels out of every figure and returns their items to the queue, or undoes that."""
    with db.locked(annotator.project_id) as project:
        Annotator.objects.filter(pk=annotator.pk).update(set_aside=aside)
        annotator.tasks.filter(state=Task.State.OPEN).update(expires=timezone.now())
        activity.record(project, actor, f"{'Set aside' if aside else 'Restored'} the labels of {annotator.name}.")
    recount_project(project)


def may_reset_password(actor: User, user: User) -> bool:
    """Only if signing in as the user would give the actor nothing that they lack."""
    if actor.is_admin:
        return True
    projects = Project.objects.filter(memberships__user=user)
    return not user.is_admin and all(access.role_in(project, actor) == Role.LEAD for project in projects)
