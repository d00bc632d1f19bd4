"""The processes that `serve` starts beside itself."""

import os
import subprocess
import sys
import threading
import time
from typing import Any

from django.conf import settings


def spawn(*arguments: str) -> subprocess.Popen[bytes]:
    """Starts another `calibrate` command on the same data."""
    environment = dict(os.environ)
    if settings.ASSETS != settings.PACKAGE:  # A clone, which manage.py can run without installing it.
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(settings.ASSETS), os.environ.get("PYTHONPATH")]))
    # -P keeps the current folder off the import path, where a user's judges.py would shadow ours.
    command = [sys.executable, "-P", "-m", "calibrate", *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)


def end_with(parent: int) -> None:
    """Ends this process if its parent is killed. A job that this cuts short is run again."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def load_application(parent: int) -> Any:
    """Runs first in each web process. Granian's own loader would import from the current folder."""
    end_with(parent)
    from calibrate.wsgi import application

    return application


class Worker(threading.Thread):
    """Keeps one worker process alive until it is told to stop."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._stopping = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        while not self._stopping.wait(1):
            self._process = spawn("worker", "--parent", str(os.getpid()))
            self._process.wait()

    def stop(self) -> None:
        self._stopping.set()
        if self._process:
            self._process.terminate()
            self.join(3)
            self._process.kill()
            self._process.wait()
