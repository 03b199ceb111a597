import pytest

pytest.register_assert_rewrite("harness", "tiny")

from harness import Workspace  # noqa: E402


@pytest.fixture
def trainhost(tmp_path):
    return Workspace(tmp_path)
