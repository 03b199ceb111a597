import pytest

pytest.register_assert_rewrite("harness", "huggingface.pretrained", "mutation", "tiny")

from harness import Workspace  # noqa: E402


@pytest.fixture
def trainhost(tmp_path):
    return Workspace(tmp_path)


def pytest_addoption(parser):
    parser.addoption("--mutations", type=int, default=40, help="damaged files to try")
