import subprocess
import sys

from harness import ROOT


def soak(trainhost, *flags):
    command = [sys.executable, ROOT / "tools/soak_run.py", "--seed=1", *flags]
    return subprocess.run(command, env=trainhost.env, capture_output=True, text=True)


def test_a_mixed_run_on_two_ranks_outlives_its_kills(trainhost):
    result = soak(trainhost, "--kills=10", "--set=train.steps=120")
    assert result.returncode == 0, result.stderr
    assert "10 kills" in result.stdout and "model.safetensors" in result.stdout
