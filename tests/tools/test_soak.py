import subprocess
import sys
from types import SimpleNamespace

import tiny
from harness import ROOT

sys.path.append(str(ROOT / "tools"))
import soak_run


def soak(trainhost, *flags):
    command = [sys.executable, ROOT / "tools/soak_run.py", "--seed=1", *flags]
    return subprocess.run(command, env=trainhost.env, capture_output=True, text=True)


def test_a_kill_waits_for_its_own_step_though_the_console_pads_it(trainhost):
    tiny.write_corpus(trainhost)
    lines = trainhost.train(tiny.CONFIG, {"train.steps": 10}).stderr.splitlines()
    process = SimpleNamespace(stderr=iter(lines))
    soak_run.wait_for_step(process, 3)
    assert next(process.stderr).startswith("step  4/10")


def test_a_mixed_run_on_two_ranks_outlives_its_kills(trainhost):
    result = soak(trainhost, "--kills=10", "--set=train.steps=120")
    assert result.returncode == 0, result.stderr
    assert "10 kills" in result.stdout and "model.safetensors" in result.stdout
