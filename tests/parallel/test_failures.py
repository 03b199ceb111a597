"""When one rank fails, dies or is signalled, all end, and say why."""

import json
import os
import signal
from pathlib import Path

import pytest
import tiny
from parallel import meshes
from parallel.meshes import ENDLESS


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def assert_resumes_exactly(trainhost, run, ranks):
    flags = "--stop-after", run.steps_saved[-1] + 3
    resumed = meshes.train(
        trainhost, tiny.CONFIG, ENDLESS, {"data": ranks}, *flags, name="launched"
    )
    assert "resuming from" in resumed.stderr
    whole = meshes.train(trainhost, tiny.CONFIG, ENDLESS, {"data": ranks}, *flags)
    tiny.assert_bit_equal(resumed.weights(), whole.weights())
    assert tiny.timeless(resumed) == tiny.timeless(whole)


@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank_is_named_and_the_run_resumes(trainhost, victim):
    [launcher], run = meshes.start_endless(trainhost, [{}], "--nproc", 3)
    ranks = meshes.ranks_of(launcher)
    os.kill(ranks[victim], signal.SIGKILL)
    [(code, messages)] = meshes.finish([launcher], timeout=30)
    assert code == 1 and f"rank {victim} was ended by signal 9" in messages
    assert not any(map(is_running, ranks))
    assert_resumes_exactly(trainhost, run, 3)


@pytest.mark.parametrize(
    "victim, how", [(0, signal.SIGKILL), (1, signal.SIGKILL), (1, signal.SIGSTOP)]
)
def test_ranks_with_no_launcher_over_them_find_the_dead_one(trainhost, victim, how):
    """A stopped process closes no connection, like a machine that has lost its power."""
    ranks, run = meshes.start_endless(trainhost, meshes.torchrun_variables(3))
    dead = ranks.pop(victim)
    dead.send_signal(how)
    try:
        for code, messages in meshes.finish(ranks, timeout=30):
            assert code == 1 and f"rank {victim} has died or is cut off" in messages
    finally:
        dead.kill()
        dead.communicate()
    if victim != 0:
        status = json.loads((run.path / "status.json").read_text())
        assert status["status"] == "failed" and f"rank {victim}" in status["reason"]


def test_ranks_end_with_their_launcher(trainhost):
    [launcher], _ = meshes.start_endless(trainhost, [{}], "--nproc", 2)
    ranks = meshes.ranks_of(launcher)
    launcher.kill()
    meshes.finish([launcher], timeout=30)
    meshes.wait_until(lambda: not any(map(is_running, ranks)), 10)


@pytest.mark.parametrize(
    "call, how, mesh, cause",
    [
        ("loss", "std", {"data": 3}, "the task 'scripted' failed in loss: as scripted"),
        ("backward", "int", {"pipeline": 2}, "the task 'scripted' failed in backward"),
        ("create", "std", {"data": 2}, "the task 'scripted' failed in create: as scripted"),
        ("prepare", "abort", {"data": 2, "zero": 3}, "the task 'scripted' aborted in prepare"),
    ],
)
def test_a_plugin_that_fails_on_one_rank_is_named(trainhost, call, how, mesh, cause):
    script = {"throw_in": call, "throw": how, "only_on_rank": "1"}
    changes = {f"task.scripted.{key}": value for key, value in script.items()}
    run = meshes.train(trainhost, tiny.SCRIPTED, changes, mesh, code=1)
    assert f"error: rank 1: {cause}" in run.stderr
    assert "lost contact" not in run.stderr


def test_every_rank_gives_the_first_cause(trainhost):
    changes = {"task.scripted.bad_token_at": 3, "task.scripted.only_on_rank": "1"}
    arguments = meshes.run_arguments(trainhost, tiny.SCRIPTED, changes)
    ranks = meshes.start_ranks(trainhost, arguments, meshes.torchrun_variables(3))
    for code, messages in meshes.finish(ranks):
        assert code == 1 and "rank 1: after step 2: the task 'scripted' failed" in messages


@pytest.mark.parametrize("mesh", [{"data": 3}, {"data": 2, "zero": 3}], ids=meshes.label)
@pytest.mark.parametrize("when", ["signal_at", "signal_in_evaluation_at"])
def test_a_signal_to_one_rank_stops_all_after_saving(trainhost, when, mesh):
    changes = {"eval.every": 4, "train.average": 0.9}
    whole = meshes.train(trainhost, tiny.SCRIPTED, changes, mesh, name="whole")
    script = {f"task.scripted.{when}": 4, "task.scripted.only_on_rank": "1"}
    run = meshes.train(trainhost, tiny.SCRIPTED, changes | script, mesh, code=75)
    assert (run.status, run.steps_saved) == ("stopped", [4])
    run = meshes.train(trainhost, tiny.SCRIPTED, changes, mesh)
    tiny.assert_bit_equal(run.weights(), whole.weights())
    assert tiny.timeless(run) == tiny.timeless(whole)


def test_a_signal_to_the_launcher_does_too(trainhost):
    [launcher], run = meshes.start_endless(trainhost, [{}], "--nproc", 2)
    launcher.send_signal(signal.SIGUSR1)
    [(code, _)] = meshes.finish([launcher], timeout=30)
    assert (code, run.status) == (75, "stopped")
    assert_resumes_exactly(trainhost, run, 2)


def test_a_failure_of_the_last_evaluation_loses_no_training(trainhost):
    script = {"task.scripted.throw_in_evaluation_at": 10, "task.scripted.only_on_rank": "1"}
    assert meshes.train(trainhost, tiny.SCRIPTED, script, {"data": 2}, code=1).steps_saved == [10]
    run = meshes.train(trainhost, tiny.SCRIPTED, {}, {"data": 2})
    assert list(run.series("train/loss")) == list(range(1, 11)) and run.last("valid/scripted/loss")


@pytest.mark.parametrize("key, cause", [("run.seed", "run.seed"), ("parallel.tensor", "parallel")])
def test_ranks_that_read_different_configs_are_refused(trainhost, key, cause):
    ranks = []
    for value, variables in enumerate(meshes.torchrun_variables(2), 1):
        arguments = meshes.run_arguments(trainhost, tiny.CONFIG, {key: value})
        ranks += meshes.start_ranks(trainhost, arguments, [variables])
    for code, messages in meshes.finish(ranks):
        assert code == 2 and f"rank 1: its {cause} differs" in messages
    assert not (trainhost.path / "runs").exists()
