from tests.judging.fixtures import mock  # noqa: F401
