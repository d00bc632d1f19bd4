from tests.judging.fixtures import llama, mock  # noqa: F401
