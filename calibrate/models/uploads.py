from django.db import models

from annotations.models import Project


class UploadPart(models.Model):
    """A piece of a file that waits to be imported. It lives here so that workers need no shared disk."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    upload = models.UUIDField(db_index=True)
    file = models.PositiveSmallIntegerField()
    name = models.TextField()
    data = models.BinaryField()
    created = models.DateTimeField(auto_now_add=True)
