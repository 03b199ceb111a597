"""The work is really divided."""

import subprocess
import sys

import pytest
from harness import ROOT


@pytest.mark.parametrize("series", ["weights", "activations"])
def test_peak_memory_falls_as_arithmetic_predicts(trainhost, series):
    command = sys.executable, ROOT / "tools/benchmark/memory.py", series
    table = subprocess.run(command, env=trainhost.env, check=True, capture_output=True, text=True)
    rows = [line.split("|")[2:-1] for line in table.stdout.splitlines()[2:]]
    assert len(rows) == 6
    for mesh, _, share, predicted in rows:
        assert float(share) == pytest.approx(float(predicted), abs=0.1), mesh
