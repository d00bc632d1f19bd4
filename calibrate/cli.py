"""The `calibrate` command, which `manage.py` also is."""

import os
import sys
from importlib.metadata import version

from calibrate.management import index


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "calibrate.settings"
    # The tables are small: extra BLAS threads cost more to start and wake than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.argv[1:] == ["--version"]:
        print(version("calibrate-judges"))
        return
    if sys.argv[1:] in ([], ["help"], ["-h"], ["--help"]):
        print(index.HELP)
        return

    from django.conf import settings
    from django.core.management import execute_from_command_line

    try:
        settings.HOME  # noqa: B018
    except OSError as error:
        sys.exit(f"The data folder cannot be used ({error}). Set CALIBRATE_HOME to a folder that you can write to.")
    except ValueError as error:
        sys.exit(f"DATABASE_URL cannot be read ({error}). Write it as postgres://user:password@host:5432/name.")
    execute_from_command_line(["calibrate", *sys.argv[1:]])
