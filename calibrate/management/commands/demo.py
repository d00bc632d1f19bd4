from typing import Any

from calibrate.demo.project import create
from calibrate.management import base


class Command(base.Command):
    help = "Add the simulated project that `serve --demo` shows."

    def handle(self, **_: Any) -> None:
        self.stdout.write(f"The simulated project is called {create().slug}.")
