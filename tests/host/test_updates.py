import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from harness import settings
from safetensors.numpy import load_file
from tiny import CONFIG, SCRIPTED, assert_bit_equal, largest_difference, sentences

# Adam would hide a gradient of the wrong scale.
SGD = {"optimizer.plugin": "sgd", "optimizer.lr": 0.1, "train.clip_norm": 0}
DOCUMENTS = {"task.clm.packing": "documents", "task.clm.batch_size": 12}


@pytest.mark.parametrize("dropout", [0, 0.2])
def test_micro_batches_only_divide_the_step(trainhost, dropout):
    changes = SGD | DOCUMENTS | {"train.steps": 20, "model.dropout": dropout}
    whole = trainhost.train(CONFIG, changes)
    for tokens in (1, 70, 200):
        cut = trainhost.train(
            CONFIG, changes | {"train.micro_batch_tokens": tokens}, name=f"{tokens}"
        )
        assert largest_difference(cut.weights(), whole.weights()) <= 1e-5
        for name in ("train/loss", "train/grad_norm", "valid/clm/loss"):
            assert cut.series(name) == pytest.approx(whole.series(name), rel=1e-5)


def test_clipping_and_the_task_weight_scale_the_update(trainhost):
    def moved(name, changes):
        before = trainhost.train(CONFIG, SGD | changes, "--stop-after", 0, name=name).weights()
        run = trainhost.train(CONFIG, SGD | changes, "--stop-after", 1, name=name)
        distance = math.sqrt(sum(((w - before[n]) ** 2).sum() for n, w in run.weights().items()))
        return distance, run.metrics[-1]

    distance, line = moved("plain", {})
    assert distance == pytest.approx(0.1 * line["train/grad_norm"], rel=1e-4)
    clipped_distance, clipped = moved("clipped", {"train.clip_norm": 0.25})
    assert clipped_distance == pytest.approx(0.1 * 0.25, rel=1e-4)
    assert clipped["train/grad_norm"] == line["train/grad_norm"] > 0.25
    weighted_distance, weighted = moved("weighted", {"task.clm.weight": 3})
    assert weighted_distance == pytest.approx(3 * distance, rel=1e-4)
    assert weighted["train/loss"] == pytest.approx(3 * weighted["train/clm/loss"])
    assert weighted["train/clm/loss"] == pytest.approx(line["train/loss"])


@pytest.mark.parametrize(
    "schedule, rates",
    [
        ({"kind": "constant"}, [0.5, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
        ({"kind": "linear", "min_lr": 0.2}, [0.5, 1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2]),
        ({"kind": "cosine"}, [0.5, *((1 + math.cos(math.pi * i / 8)) / 2 for i in range(9))]),
        ({"kind": "inverse_sqrt"}, [0.5, *(math.sqrt(2 / step) for step in range(2, 11))]),
        ({"kind": "wsd"}, [0.5, 1, 1, 1, 1, 1, 1, 1, 0.5, 0]),
        (
            {"kind": "wsd", "decay_start": 4, "decay_steps": 4, "decay_shape": "1-sqrt"},
            [0.5, 1, 1, 1, 0.5, 1 - math.sqrt(0.5), 1 - math.sqrt(0.75), 0, 0, 0],
        ),
    ],
)
def test_schedules(trainhost, schedule, rates):
    run = trainhost.train(
        CONFIG,
        SGD | {"optimizer.lr": 1, "schedule": schedule | {"warmup": 2}, "train.clip_norm": 0.1},
    )
    assert list(run.series("train/lr").values()) == pytest.approx(rates)


@pytest.mark.parametrize("fault", ["nan_at", "empty_at"])
def test_a_step_that_cannot_be_learnt_from_changes_nothing(trainhost, fault):
    changes = {f"task.scripted.{fault}": 5, "checkpoint.every": 1, "checkpoint.keep": 10}
    changes["train.log_every"] = 10 if fault == "nan_at" else 1
    # Only a stop saves a step that is not finite.
    told = trainhost.train(SCRIPTED, changes, "--stop-after", 5).stderr
    run = trainhost.train(SCRIPTED, changes)
    assert_bit_equal(run.weights(5), run.weights(4))
    assert_bit_equal(*(load_file(run.checkpoint(n) / "optimizer.safetensors") for n in (4, 5)))
    assert largest_difference(run.weights(6), run.weights(5)) > 0
    if fault == "nan_at":
        assert "step 5: the loss or gradient of the task scripted is not finite" in told
        unbroken = trainhost.train(SCRIPTED, changes, name="unbroken")
        assert unbroken.series("train/loss")[5] is None and 5 not in unbroken.steps_saved
    else:
        assert "step 5: empty step" in told
        assert 5 in run.series("train/lr") and 5 not in run.series("train/loss")


def test_too_many_bad_steps_end_the_run_with_the_last_checkpoint_kept(trainhost):
    changes = {"task.scripted.nan_at": [5, 6, 7], "health.max_bad_steps": 2, "checkpoint.every": 4}
    run = trainhost.train(SCRIPTED, changes, code=1)
    assert "3 steps in a row were not finite" in run.stderr
    assert (run.status, run.steps_saved) == ("failed", [4])


def test_a_run_that_diverges_keeps_a_checkpoint_that_it_can_go_on_from(trainhost):
    changes = {"checkpoint.every": 1, "train.steps": 30}
    trainhost.train(CONFIG, changes, "--stop-after", 4)
    # Step 5 is finite, and ruins the weights.
    run = trainhost.train(CONFIG, changes | {"optimizer.lr": 1e30}, code=1)
    assert run.steps_saved == [4, 5] and "--resume-from" in run.stderr
    assert trainhost.train(CONFIG, changes, "--resume-from", 4).last("valid/clm/loss") < 5


def test_a_run_that_ends_diverged_has_failed(trainhost):
    run = trainhost.train(CONFIG, {"optimizer.lr": 1e30, "train.steps": 4}, code=1)
    assert run.status == "failed" and "the weights have diverged" in run.stderr


def test_tasks_run_in_their_steps_with_their_weights(trainhost):
    second = {"plugin": "clm", "start_step": 3, "end_step": 6, "weight": [[3, 1], [7, 0]]}
    run = trainhost.train(
        CONFIG, {"task.late": second, "task.idle": {"plugin": "clm", "weight": 0}}
    )
    assert run.series("train/late/weight") == {3: 1, 4: 0.75, 5: 0.5, 6: 0.25}
    line = run.metrics[3]
    assert line["train/loss"] == pytest.approx(
        line["train/clm/loss"] + 0.75 * line["train/late/loss"]
    )
    assert not run.series("train/idle/loss")
    assert run.last("valid/idle/loss") == run.last("valid/clm/loss")


@pytest.mark.parametrize("update, updates", [("joint", 10), ("per_task", 20)])
def test_one_update_for_each_step_or_for_each_task(trainhost, update, updates):
    run = trainhost.train(CONFIG, {"task.other.plugin": "clm", "train.update": update})
    manifest = json.loads((run.checkpoint() / "manifest.json").read_text())
    assert set(manifest["updates"].values()) == {updates}


def test_frozen_and_untouched_parameters_stay_as_they_were(trainhost):
    changes = {"model.plugin": "transformer", "model": {"layers": 1, "heads": 2, "width": 16}}
    changes |= {"optimizer.weight_decay": 0.5, "model.freeze": ["*.mlp.*"]}
    before = trainhost.train(CONFIG, changes, "--stop-after", 0).weights()
    after = trainhost.train(CONFIG, changes).weights()
    kept = {name for name in before if np.array_equal(before[name], after[name])}
    # clm never runs the encoder's layers, so not even the decay may move them.
    assert {name for name in before if ".mlp." in name or "encoder.layers" in name} <= kept
    assert any(name.startswith("decoder.layers.0.attention") for name in before.keys() - kept)


def test_the_moving_average_is_what_gets_evaluated(trainhost):
    every_step = {"checkpoint.every": 1, "checkpoint.keep": 99, "train.average": 0.5}
    trainhost.train(CONFIG, every_step, "--stop-after", 0)
    run = trainhost.train(CONFIG, every_step | {"eval.every": 3})
    expected = run.weights(0)
    for step in range(1, 11):
        decay = min(0.5, (1 + step) / (10 + step))
        expected = {n: decay * expected[n] + (1 - decay) * w for n, w in run.weights(step).items()}
    assert largest_difference(load_file(run.checkpoint() / "average.safetensors"), expected) < 1e-6

    plain = trainhost.train(CONFIG, name="plain")
    assert_bit_equal(run.weights(), plain.weights())
    scored = json.loads(trainhost("eval", run).stdout)["valid/clm/loss"]
    assert scored == run.last("valid/clm/loss") != plain.last("valid/clm/loss")


def test_memory_stays_flat_over_steps_of_varied_lengths(trainhost):
    trainhost.write("train.txt", sentences(5000, seed=3))
    changes = DOCUMENTS | {"train.steps": 10**6, "train.log_every": 500, "model.width": 32}
    own_memory = {}
    with trainhost.start("run", trainhost.write("exp.toml", CONFIG), *settings(changes)) as process:
        for line in process.stderr:
            if step := re.match(rb"step +(500|2,?000)/", line):
                status = Path(f"/proc/{process.pid}/status").read_text()
                own_memory[step[1] != b"500"] = int(re.search(r"RssAnon:\s*(\d+)", status)[1])
            if len(own_memory) == 2:
                process.terminate()
    assert own_memory[True] <= 1.1 * own_memory[False]


def test_a_run_that_never_had_a_target_is_not_done(trainhost):
    for _ in range(2):
        run = trainhost.train(SCRIPTED, {"train.steps": 1, "task.scripted.empty_at": 1}, code=1)
        assert run.status == "failed" and "learnt nothing" in run.stderr
