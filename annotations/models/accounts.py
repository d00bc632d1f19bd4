from typing import ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from annotations.models.projects import Project


class Role(models.TextChoices):
    ANNOTATOR = "annotator"
    LEAD = "lead"


class User(AbstractBaseUser):
    email = models.EmailField(unique=True)
    is_admin = models.BooleanField(default=False, help_text="Leads every project on this server.")

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership")]


class Invitation(models.Model):
    """A one-time link. It joins a project or resets a user's password; with neither, it makes the administrator."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="invitations")
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    role = models.CharField(max_length=10, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True)
    expires = models.DateTimeField()


class ApiToken(models.Model):
    """Acts for one user in one project, with `role` or the user's own role there, whichever is less."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tokens")
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    role = models.CharField(max_length=10, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4, help_text="The secret's last characters, to tell tokens apart.")
    created = models.DateTimeField(auto_now_add=True)
