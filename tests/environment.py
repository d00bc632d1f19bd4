"""Loaded before Django, so that no test can touch a real data folder, database or queue."""

import os
import tempfile
from contextlib import ExitStack

import pytest

from tests import services


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="run on PostgreSQL, and real servers on Redis too")
    parser.addoption("--require-services", action="store_true", help="fail, not skip, where a program is missing")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config, args):
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    for name in ("DATABASE_URL", "REDIS_URL", "CALIBRATE_URL", "SECRET_KEY"):
        os.environ.pop(name, None)
    os.environ["CALIBRATE_HOME"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="calibrate-tests-"))
    os.environ["DJANGO_SETTINGS_MODULE"] = "calibrate.settings"
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Playwright runs an event loop in the test's thread, which Django would take for async code.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
    if "--postgres" in args:
        try:
            os.environ["DATABASE_URL"] = stack.enter_context(services.Postgres()).new_database()
        except services.Missing as missing:
            raise pytest.UsageError(str(missing)) from None
