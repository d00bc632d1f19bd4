import socket
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.db import connections

from annotations import accounts
from annotations.errors import InputError
from calibrate import processes
from calibrate.management import base


class Command(base.Command):
    help = "Run the web server and a background worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: this machine only")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument("--workers", type=int, default=1, help="web processes (default: 1)")
        parser.add_argument("--demo", action="store_true", help="add a simulated project to explore")

    def handle(self, host: str, port: int, workers: int, demo: bool, **_: Any) -> None:
        address = _free_address(host, port)
        # In a process of its own, so that the server does not keep its memory.
        if demo and processes.spawn("demo").wait():
            raise InputError("The demo project could not be made. Start without --demo.")
        local = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        url = settings.PUBLIC_URL or f"http://{local}:{port}"
        self.stdout.write(f"Calibrate is at {url}, with its data in {settings.HOME}")
        if secret := accounts.invite_administrator():
            # Spelled out, since reversing it would load every view into a process that serves none.
            self.stdout.write(f"Make the first account with this one-time link:\n\n  {url}/join/{secret}\n\n")
        self.stdout.flush()
        connections.close_all()
        processes.become_supervisor(address, port, max(1, workers))


def _free_address(host: str, port: int) -> str:
    """Granian shares a port that another Granian holds, which would mix two servers' answers."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server((str(address[0]), port), family=family).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}). Choose another --port or --host.") from None
    return str(address[0])
