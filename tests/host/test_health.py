"""Each guard catches the plugin that it is there for, and names it."""

import json

import numpy as np
import pytest
import tiny
from parallel import meshes

CHECKED = {"health.sanity_checks": True}


@pytest.mark.parametrize("mesh, rank", [({}, ""), ({"data": 2}, "rank 1: ")])
def test_a_hang_is_named_and_ends_the_run_which_then_resumes(trainhost, mesh, rank):
    changes = {"health.stall_seconds": 2, "health.give_up_seconds": 3, "checkpoint.every": 2}
    hang = {"task.scripted.hang_at": [5]} | ({"task.scripted.only_on_rank": "1"} if rank else {})
    run = meshes.train(trainhost, tiny.SCRIPTED, changes | hang, mesh, code=1)
    place = "s in preparing examples, within the task 'scripted' in prepare"
    assert f"warning: {rank}no progress for 2 {place}" in run.stderr
    assert f"error: {rank}no progress for 3 {place}" in run.stderr
    status = json.loads((run.path / "status.json").read_text())
    assert status["status"] == "failed" and place in status["reason"]
    stacks = (run.path / ("stacks-rank-1.txt" if rank else "stacks.txt")).read_text()
    assert "nanosleep" in stacks and "scripted.so+0x" in stacks
    assert "step-00000004" in meshes.train(trainhost, tiny.SCRIPTED, {}, mesh).stderr


def test_a_stall_that_ends_costs_a_warning(trainhost):
    changes = {"health.stall_seconds": 1, "health.give_up_seconds": 0}
    run = trainhost.train(
        tiny.SCRIPTED, changes | {"task.scripted.hang_at": [5], "task.scripted.hang_seconds": 2}
    )
    assert "no progress for 1 s" in run.stderr and run.status == "done"


def test_a_stall_is_judged_sooner_if_a_monitor_finds_the_machine_idle(trainhost):
    changes = {"health.stall_seconds": 8, "health.give_up_seconds": 8, "task.scripted.hang_at": [5]}
    # Often enough to sample while the watchdog collects the stacks.
    run = trainhost.train(tiny.SCRIPTED, changes | {"monitor.system.every_seconds": 0.03}, code=1)
    assert "The machine is idle" in run.stderr and "no progress for 8 s" not in run.stderr


def test_a_replay_catches_one_flipped_bit_and_otherwise_changes_nothing(trainhost):
    replay = {"health.replay_every": 3, "model.dropout": 0.1}
    run = trainhost.train(
        tiny.SCRIPTED, replay | {"task.scripted.flip_at": [6]}, name="bad", code=1
    )
    assert "the replay of step 6 gave other bits" in run.stderr and "task 'scripted'" in run.stderr
    checked = trainhost.train(tiny.SCRIPTED, replay, name="checked")
    plain = trainhost.train(tiny.SCRIPTED, {"model.dropout": 0.1})
    tiny.assert_bit_equal(checked.weights(), plain.weights())
    assert tiny.timeless(checked) == tiny.timeless(plain)


@pytest.mark.parametrize("mesh", [{"data": 2}, {"pipeline": 2}], ids=["replicas", "tied"])
def test_sanity_checks_catch_one_flipped_bit_on_one_rank(trainhost, mesh):
    run = meshes.train(
        trainhost, tiny.CONFIG, CHECKED | {"optimizer.plugin": "flipper"}, mesh, code=1
    )
    assert (
        "'flipper' has made step 3, 'decoder.tokens.weight' differs between the ranks 0 and 1"
        in run.stderr
    )


def test_sanity_checks_catch_ranks_that_make_other_examples(trainhost):
    other = {"task.scripted.other_token_at": [2], "task.scripted.only_on_rank": "1"}
    run = meshes.train(trainhost, tiny.SCRIPTED, CHECKED | other, {"tensor": 2}, code=1)
    assert "in step 2, the task 'scripted' made other examples" in run.stderr


def test_sanity_checks_name_a_gradient_that_is_not_finite_or_absent(trainhost):
    changes = CHECKED | {"task.scripted.nan_at": [4], "model.plugin": "transformer"}
    run = trainhost.train(tiny.SCRIPTED, changes, code=1)
    assert "slows training down" in run.stderr
    assert "no gradient for" in run.stderr and "encoder.layers.0.mlp.up.weight" in run.stderr
    assert "in step 4, the gradient of 'decoder." in run.stderr and "is not finite" in run.stderr


def test_layer_norms_are_the_same_on_any_mesh_where_all_checks_pass(trainhost):
    changes = meshes.SGD | CHECKED | {"health.layer_norms": True, "health.replay_every": 2}
    changes |= {"train.steps": 4, "checkpoint.every": 1}
    alone = meshes.train(trainhost, tiny.CONFIG, changes, {})
    last = alone.metrics[-1]
    layer = [
        value for name, value in alone.weights(3).items() if name.startswith("decoder.layers.1.")
    ]
    assert last["weight_norm/decoder.layers.1"] == pytest.approx(
        np.sqrt(sum((v**2).sum() for v in layer))
    )
    parts = [value for name, value in last.items() if name.startswith("grad_norm/")]
    assert len(parts) == 5 and np.linalg.norm(parts) == pytest.approx(last["train/grad_norm"])
    for mesh in {"data": 2, "tensor": 2, "zero": 2}, {"pipeline": 2}:
        meshes.assert_same(meshes.train(trainhost, tiny.CONFIG, changes, mesh), alone)


@pytest.mark.parametrize("mesh", [{}, {"data": 2}])
def test_the_kill_file_saves_and_stops_with_0_until_it_is_removed(trainhost, mesh):
    changes = {"health.kill_file": "touched", "task.scripted.touch_at": [4]}
    for _ in range(2):
        run = meshes.train(trainhost, tiny.SCRIPTED, changes, mesh)
        assert "kill file" in run.stderr and run.status == "stopped" and run.steps_saved == [4]
    (trainhost.path / "touched").unlink()
    assert meshes.train(trainhost, tiny.SCRIPTED, changes, mesh).status == "done"


def test_a_limit_that_could_never_act_is_refused(trainhost):
    assert "stall_seconds" in trainhost.refuses(tiny.CONFIG, {"health.give_up_seconds": 5})
