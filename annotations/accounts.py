"""Accounts, memberships, invitation links and API tokens. Secrets are shown once and stored as hashes."""

import hashlib
import secrets
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from annotations import activity, sql
from annotations.errors import InputError, quoted
from annotations.models import ApiToken, Invitation, Membership, Project, Role, User

INVITATION_LIFE = timedelta(days=7)
RESET_LIFE = timedelta(days=1)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def user_for(email: str) -> User:
    """The account with this address. A new one has no password, so it cannot sign in."""
    email = email.strip().lower()
    try:
        validate_email(email)
        User(email=email).clean_fields(exclude=["password"])
    except ValidationError:
        raise InputError(f"{quoted(email)} is not an email address. Give one such as name@example.com.") from None
    return User.objects.get_or_create(email=email, defaults={"password": "!"})[0]


def join(project: Project, user: User, role: str) -> None:
    """Gives the user at least this role."""
    membership, joined = Membership.objects.get_or_create(project=project, user=user, defaults={"role": role})
    if joined:  # Whoever made a password link for them was not entitled to this project.
        Invitation.objects.filter(user=user).delete()
    if role == Role.LEAD and membership.role != role:
        Membership.objects.filter(pk=membership.pk).update(role=role)


def invite(project: Project | None, role: str) -> str:
    """The secret of a new invitation."""
    secret = secrets.token_urlsafe(24)
    expires = timezone.now() + INVITATION_LIFE
    Invitation.objects.create(project=project, role=role, digest=_digest(secret), expires=expires)
    return secret


def invite_administrator() -> str | None:
    """The secret of the link that makes the first account, or None once there is an administrator."""
    return None if User.objects.filter(is_admin=True).exists() else invite(None, Role.LEAD)


@transaction.atomic
def reset_link(user: User) -> str:
    """The secret of a link that sets the user's password. It replaces any earlier one."""
    Invitation.objects.filter(user=user).delete()
    secret = secrets.token_urlsafe(24)
    Invitation.objects.create(user=user, digest=_digest(secret), expires=timezone.now() + RESET_LIFE)
    return secret


def find_invitation(secret: str, *, joining: bool) -> Invitation | None:
    """A live link: one for joining, or else one for a new password."""
    return Invitation.objects.filter(digest=_digest(secret), expires__gt=timezone.now(), user__isnull=joining).first()


def _spend(invitation: Invitation) -> None:
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise InputError("Someone has just used this link. Ask for a new one.")


@transaction.atomic
def reset_password(invitation: Invitation, password: str) -> User:
    _spend(invitation)
    assert invitation.user
    invitation.user.set_password(password)
    invitation.user.save(update_fields=["password"])
    return invitation.user


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    _spend(invitation)
    activity.record(invitation.project, user, f"Joined with the {invitation.role} role.")
    if invitation.project:
        join(invitation.project, user, invitation.role)
    else:
        User.objects.filter(pk=user.pk).update(is_admin=True)
        Invitation.objects.filter(Q(user=None) | Q(user=user), project=None).delete()


@transaction.atomic
def sign_up(invitation: Invitation, email: str, password: str) -> User:
    """Makes an account. A project's link never takes over one that exists, even one made for a token."""
    if invitation.project and User.objects.filter(email=email.strip().lower()).exists():
        raise InputError("This address already has an account. Sign in to accept the invitation, or use another.")
    user = user_for(email)
    user.set_password(password)
    user.save()
    accept(invitation, user)
    return user


def issue_token(project: Project, user: User, role: str, actor: User | None = None) -> str:
    secret = "cal_" + secrets.token_urlsafe(32)
    activity.record(project, actor, f"Made the token …{secret[-4:]} for {user.email}, with the {role} role.")
    ApiToken.objects.create(project=project, user=user, role=role, digest=_digest(secret), ending=secret[-4:])
    return secret


def find_token(secret: str) -> ApiToken | None:
    where = 'digest = %s AND project.id = project_id AND "user".id = user_id'
    for token, project, user in sql.joined((ApiToken, Project, User), where, _digest(secret)):
        token.project, token.user = project, user
        return token
    return None
