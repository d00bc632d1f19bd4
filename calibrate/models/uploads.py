from django.db import models

from annotations.models import Intake, Project


class UploadPart(models.Model):
    """A piece of a file that waits to be imported. It lives here so that workers need no shared disk."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    upload = models.UUIDField(db_index=True)
    file = models.PositiveSmallIntegerField()
    name = models.TextField()
    data = models.BinaryField()
    created = models.DateTimeField(auto_now_add=True)


class SavedMapping(models.Model):
    """The mapping last used in a project for files with these columns."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    signature = models.CharField(max_length=16, help_text="A hash of the columns' names.")
    entries = models.JSONField(help_text="Each as `--map` takes it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "signature"], name="one_mapping_a_signature")]


class Prior(models.Model):
    """What a project was like before an import, where undoing it could not tell from the rows."""

    intake = models.OneToOneField(Intake, models.CASCADE, primary_key=True, related_name="+")
    scales = models.JSONField(help_text="Each rescaled criterion as it was, and the values that it went to.")
    extra_fields = models.JSONField()
