import logging
import os
import sys
import threading
import time
from argparse import SUPPRESS, ArgumentParser
from itertools import count
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from calibrate import jobs, processes, upkeep
from calibrate.management import base

log = logging.getLogger(__name__)


class Command(base.Command):
    help = "Run one more background worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--parent", type=int, help=SUPPRESS)

    def handle(self, parent: int | None, **_: Any) -> None:
        if parent:
            processes.end_with(parent)
            if sys.platform != "win32":
                os.nice(5)  # Beside a server, labelling comes first.
        threading.Thread(target=_keep_up, daemon=True).start()
        with jobs.as_worker():
            if settings.REDIS_URL:
                call_command("rqworker", verbosity=0, skip_checks=True)
            else:
                call_command("db_worker", "--no-startup-delay", interval=0.25, verbosity=0, skip_checks=True)


def _keep_up() -> None:
    for beat in count():
        try:
            upkeep.step()
            if beat % 1000 == 0:
                upkeep.tidy()
        except Exception as error:
            log.warning("The periodic step failed, and will be tried again: %s", error)
            connection.close()
        time.sleep(upkeep.INTERVAL)
