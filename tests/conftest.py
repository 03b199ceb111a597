import pytest

pytest.register_assert_rewrite("harness", "huggingface.pretrained", "mutation", "tiny")

from harness import DEVICE, ROOT, Workspace  # noqa: E402
from simulated_gpu import selection  # noqa: E402


@pytest.fixture
def trainhost(tmp_path):
    return Workspace(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Output that is not UTF-8 is kept as surrogates, on which xdist would end the whole run."""
    report = yield
    printable = report.longreprtext.encode(errors="backslashreplace").decode()
    if printable != report.longreprtext:
        report.longrepr = printable
    return report


def pytest_addoption(parser):
    parser.addoption("--mutations", type=int, default=40, help="damaged files to try")
    parser.addoption("--sample", action="store_true", help="on a GPU, run CI's part")


def pytest_configure(config):
    """On a GPU, real or simulated, runs the tests that touch tensors, unless others are named."""
    if DEVICE and config.args_source != pytest.Config.ArgsSource.ARGS:
        names = selection.SAMPLE if config.option.sample else selection.ALL
        config.args = [f"{ROOT}/tests/{name}" for name in names]
