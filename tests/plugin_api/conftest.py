import shutil
import subprocess

import pytest
from harness import BUILD


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True)
    yield (folder / "first").rename(folder / "moved")
    shutil.rmtree(folder)
