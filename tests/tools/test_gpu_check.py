"""How tools/gpu-check runs its stages and checks. `tools/gpu-check --simulated` tests the rest."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT
from parallel.meshes import wait_until

ENV = os.environ | {
    "PYTHONPATH": f"{ROOT}/tools/gpu_check:{ROOT}/tools/benchmark",
    "TRAINHOST_BUILD_DIR": str(BUILD),
    "TRAINHOST_TEST_DEVICE": "cpu",
    "TRAINHOST_TEST_MAX_RANKS": "1",
}
STAGES = """
import os, pathlib, sys
from stage_runner import Stage, run_stages
stages = [Stage(name, seconds, ["bash", "-c", script]) for name, seconds, script in {!r}]
sys.exit(not run_stages(stages, pathlib.Path("out"), os.environ, pathlib.Path("appendix")))
"""
CHECKS = """
from checks import run_checks
checks = {!r}.items()
run_checks({{name: lambda at, s=script: at.execute("bash", "-c", s) for name, script in checks}})
"""


def python(folder, program):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", program], cwd=folder, env=ENV, **pipes)


def finish(process):
    printed = process.communicate(timeout=120)[0]
    return process.returncode, printed


def summary(folder):
    """Each stage's result and last line."""
    rows = [line.split("|") for line in (folder / "out/summary.md").read_text().splitlines()[2:]]
    return {row[1].strip(): (row[2].strip(), row[4].strip()) for row in rows if len(row) > 1}


def is_running(process):
    stat = Path(f"/proc/{process}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_stage_runs_whatever_became_of_those_before_it(tmp_path):
    hangs = "trap 'echo was stuck; exit' INT; sleep 600 & echo $! >child; wait"
    stages = [
        ("hangs", 2, hangs),
        ("fails", 60, "echo first; echo why >&2; exit 3"),
        ("passes", 60, "echo fine; echo a table >appendix"),
    ]
    code, printed = finish(python(tmp_path, STAGES.format(stages)))
    assert code == 1
    assert summary(tmp_path) == {
        "hangs": ("FAILED to end in time", "was stuck"),
        "fails": ("FAILED with exit code 3", "why"),
        "passes": ("passed", "fine"),
    }
    assert (tmp_path / "out/fails.log").read_text() == "first\nwhy\n"
    assert (tmp_path / "out/summary.md").read_text() in printed and "a table" in printed
    wait_until(lambda: not is_running((tmp_path / "child").read_text().strip()))


def test_a_stage_gets_the_time_that_is_left_over(tmp_path):
    stages = [("quick", 60, "true"), ("slow", 0.01, "sleep 0.3")]
    assert finish(python(tmp_path, STAGES.format(stages)))[0] == 0


def test_a_check_that_is_cut_off_leaves_its_summary_and_no_process(tmp_path):
    stages = [("first", 60, "echo fine"), ("second", 60, "echo $$ >id; mv id child; sleep 600")]
    process = python(tmp_path, STAGES.format(stages))
    wait_until((tmp_path / "child").exists)
    process.send_signal(signal.SIGTERM)
    assert finish(process)[0] != 0
    assert summary(tmp_path) == {"first": ("passed", "fine"), "second": ("not finished", "")}
    assert not is_running((tmp_path / "child").read_text().strip())


def test_a_signal_that_comes_as_a_stage_starts_leaves_no_process(tmp_path):
    signalling = """
import pathlib, signal, subprocess
class Popen(subprocess.Popen):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        pathlib.Path("child").write_text(str(self.pid))
        signal.raise_signal(signal.SIGTERM)
subprocess.Popen = Popen
"""
    assert finish(python(tmp_path, signalling + STAGES.format([("only", 60, "sleep 20")])))[0] != 0
    assert not is_running((tmp_path / "child").read_text())


@pytest.mark.parametrize(
    "script, expected",
    [
        ("true", (0, "2 of 2 passed")),
        ("exit 1", (1, "1 of 2 passed; FAILED: other")),
        ("echo rotary differs from its plain form >&2", (1, "1 of 2 passed; FAILED: other")),
    ],
)
def test_a_check_fails_with_its_command_or_with_a_wrong_kernel(tmp_path, script, expected):
    code, printed = finish(python(tmp_path, CHECKS.format({"fine": "true", "other": script})))
    assert (code, printed.splitlines()[-1]) == expected


def test_a_profile_counts_no_time_twice(tmp_path):
    calls = [("mm", 1, 2, 5), ("mm", 1, 7, 1), ("linear", 1, 0, 10), ("copy", 2, 3, 4)]
    events = [
        dict(zip(("name", "tid", "ts", "dur"), call, strict=True), cat="operator") for call in calls
    ]
    program = f"import gpu_workloads; print(sorted(gpu_workloads.self_times({events}).items()))"
    expected = [("copy", (1, 4.0)), ("linear", (1, 4.0)), ("mm", (2, 6.0))]
    assert finish(python(tmp_path, program)) == (0, f"{expected}\n")
