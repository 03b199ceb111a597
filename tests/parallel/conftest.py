import pytest
import tiny


@pytest.fixture(autouse=True)
def small_corpus(trainhost):
    tiny.write_corpus(trainhost)
