"""The process tree of `serve`: a supervisor, Granian's web processes, and a worker.

The supervisor serves nothing, so this module imports no Django.
"""

import os
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).resolve().parents[1]


def _python(module: str, *arguments: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run one of our modules."""
    environment = dict(os.environ)
    if (_ROOT / "manage.py").exists():  # A clone, which manage.py can run without installing it.
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
    # -P keeps the current folder off the import path, where a user's judges.py would shadow ours.
    return [sys.executable, "-P", "-m", module, *arguments], environment


def spawn(*arguments: str) -> subprocess.Popen[bytes]:
    """Starts another `calibrate` command on the same data."""
    command, environment = _python("calibrate", *arguments)
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)


def end_with(parent: int) -> None:
    """Ends this process if its parent is killed. A job that this cuts short is run again."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _load_application(parent: int) -> Any:
    """Runs first in each web process. Granian's own loader would import from the current folder."""
    end_with(parent)
    from calibrate.wsgi import application

    return application


class _Worker(threading.Thread):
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


def become_supervisor(address: str, port: int, workers: int) -> None:
    """Replaces this process, which gives back the memory that Django took. Windows cannot do that."""
    if sys.platform == "win32":
        return _supervise(address, port, workers)
    command, environment = _python(__name__, address, str(port), str(workers))
    os.execve(command[0], command, environment)


def _supervise(address: str, port: int, workers: int) -> None:
    from granian import Granian
    from granian.constants import Interfaces
    from granian.log import LogLevels

    server = Granian(
        "calibrate.wsgi:application",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        workers=workers,
        blocking_threads=8,
        backpressure=1024,
        respawn_failed_workers=True,
        workers_kill_timeout=5,
        log_level=LogLevels.error,
    )
    worker = _Worker()
    server.on_startup(worker.start)
    try:
        server.serve(target_loader=partial(_load_application, os.getpid()), wrap_loader=False)
    finally:
        worker.stop()


if __name__ == "__main__":
    _supervise(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
