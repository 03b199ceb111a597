"""Runs a config on a mesh of ranks, and compares the result with one process's."""

import math
import time
from pathlib import Path

import pytest
import tiny
from harness import Run, free_port, settings

SGD = {"optimizer.plugin": "sgd", "optimizer.lr": 0.1, "train.steps": 20}
# With the default, a gradient that is zero but for rounding would move its weight at full speed.
ADAMW = {"optimizer.eps": 1e-4, "train.steps": 20}
UNEQUAL = {"task.clm.packing": "documents"}
ENDLESS = {"train.steps": 10**6, "checkpoint.every": 20}


def size(mesh):
    return math.prod(mesh.get(axis, 1) for axis in ("data", "tensor", "pipeline", "context"))


def label(mesh):
    return "-".join(f"{key}{value}" for key, value in mesh.items()) or "alone"


def train(trainhost, config, changes, mesh, *flags, name=None, code=0):
    changes = changes | {f"parallel.{key}": value for key, value in mesh.items()}
    flags = "--nproc", size(mesh), *flags
    return trainhost.train(config, changes, *flags, name=name or label(mesh), code=code)


def assert_same(run, expected, tolerance=1e-4, *, has_differences=False):
    """Every number in the log, and every weight. Only a difference may be near 0 in place of 0."""
    assert len(run.metrics) == len(expected.metrics)
    for line, wanted in zip(tiny.timeless(run), tiny.timeless(expected), strict=True):
        assert line.keys() == wanted.keys()
        for name, value in wanted.items():  # What is not finite is logged as null.
            is_exact = value is None or (value == 0 and not has_differences)
            near = value if is_exact else pytest.approx(value, rel=tolerance, abs=tolerance)
            assert line[name] == near, name
    assert run.weights().keys() == expected.weights().keys()
    assert tiny.largest_difference(run.weights(), expected.weights()) <= tolerance


def run_arguments(trainhost, config, changes):
    path = trainhost.path / "launched.toml"
    if not path.exists():  # A rank may be reading it.
        path.write_text(config)
    return ["run", path, *settings({"run.dir": "runs/launched"} | changes)]


def start_ranks(trainhost, arguments, variables):
    """Starts a process for each table of variables, as a launcher would."""
    own, ranks = trainhost.env, []
    for each in variables:
        trainhost.env = own | {name: str(value) for name, value in each.items()}
        ranks.append(trainhost.start(*arguments))
    trainhost.env = own
    return ranks


def torchrun_variables(count):
    shared = {"WORLD_SIZE": count, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    return [shared | {"RANK": rank, "LOCAL_WORLD_SIZE": count} for rank in range(count)]


def finish(ranks, timeout=300):
    """Each one's exit code and messages. None is left running."""
    try:
        messages = [rank.communicate(timeout=timeout)[1].decode() for rank in ranks]
        return [(rank.returncode, text) for rank, text in zip(ranks, messages, strict=True)]
    finally:
        for rank in ranks:
            rank.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def ranks_of(launcher):
    """Their process ids, in the order in which they were started."""
    listed = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text()
    return [int(word) for word in listed.split()]


def start_endless(trainhost, variables, *flags):
    arguments = [*run_arguments(trainhost, tiny.CONFIG, ENDLESS), *flags]
    processes = start_ranks(trainhost, arguments, variables)
    run = Run(trainhost.path / "runs/launched")
    try:
        wait_until(lambda: run.steps_saved)
    except AssertionError:
        pytest.fail(f"it never saved: {finish(processes, timeout=1)}")
    return processes, run
