"""The `calibrate` command, which `manage.py` also is."""

import os
import sys
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules

from calibrate.management import commands


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "calibrate.settings"
    # The tables are small: extra BLAS threads cost more to start and wake than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.argv[1:] == ["--version"]:
        print(version("calibrate-judges"))
        return

    import django
    from django.conf import settings
    from django.core.management import execute_from_command_line

    try:
        settings.HOME  # noqa: B018
    except OSError as error:
        sys.exit(f"The data folder cannot be used ({error}). Set CALIBRATE_HOME to a folder that you can write to.")
    except ValueError as error:
        sys.exit(f"DATABASE_URL cannot be read ({error}). Write it as postgres://user:password@host:5432/name.")
    if sys.argv[1:] in ([], ["help"], ["-h"], ["--help"]):
        django.setup()
        print("Usage: calibrate COMMAND [--help]\n")
        for module in iter_modules(commands.__path__):
            print(f"  {module.name:<11}{import_module(f'{commands.__name__}.{module.name}').Command.help}")
        return
    execute_from_command_line(["calibrate", *sys.argv[1:]])
