import pytest


@pytest.fixture
def trainhost(trainhost, tmp_path_factory):
    """With one cache for all tests, so that the drivers are compiled once."""
    trainhost.env["XDG_CACHE_HOME"] = str(tmp_path_factory.getbasetemp() / "runner-cache")
    return trainhost
