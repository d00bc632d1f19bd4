from datetime import timedelta

import pytest
from django.utils import timezone

from annotations import db
from annotations.errors import InputError
from annotations.models import Intake, Item
from calibrate import intakes
from calibrate.files import importer, native
from calibrate.files.outcome import Options
from calibrate.files.records import Place
from tests import data

pytestmark = pytest.mark.django_db


def test_an_import_that_wakes_after_being_swept_fails_and_leaves_nothing():
    project = data.load(data.pairs(1))

    def rows():
        for line, row in enumerate(data.pairs(db.CHUNK + 10, start=1)):
            if line == db.CHUNK + 5:
                Intake.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
                intakes.sweep(project)
            yield Place("rows", line), row

    with pytest.raises(InputError, match="rolled back"):
        importer.run(project, native.read(rows(), textual=False), Options())
    assert Item.stored.count() == 1
