"""The benchmark runs both sides, and its ratio is that of the times it prints."""

import re
import subprocess
import sys

import pytest
from harness import ROOT, corpus


def test_one_short_round(trainhost):
    corpus("tinyshakespeare")
    flags = ["clm-char", "--eager", "--rounds", "1", "--steps", "7", "--threads", "1"]
    command = [sys.executable, ROOT / "tools/benchmark/compare.py", *flags]
    result = subprocess.run(command, env=trainhost.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    row = re.search(r"step \| (\S+) ms \| (\S+) ms, PyTorch eager \| (\S+)x", result.stdout)
    ours, peer, ratio = map(float, row.groups())
    assert ratio == pytest.approx(peer / ours, rel=0.03, abs=0.01)
