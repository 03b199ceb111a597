import json
import random
import shutil
import signal
import subprocess
import time

import pytest
from harness import BINARY, Run, settings
from tiny import CONFIG, SCRIPTED, assert_bit_equal, timeless

# 40 lines at 4 a step: an epoch ends with step 10.
BUSY = {
    "model.dropout": 0.1,
    "task.clm.packing": "documents",
    "task.clm.weight": [[0, 1], [6, 0.5], [20, 2]],
    "schedule": {"kind": "cosine", "warmup": 4},
    "train.steps": 22,
    "eval.every": 5,
}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"optimizer.plugin": "sgd", "optimizer.momentum": 0.9, "task.clm.packing": "windows"},
        {"optimizer.plugin": "adafactor", "task.clm.batch_tokens": 100},
        {"optimizer.plugin": "muon", "train.average": 0.9},
        {"task.scripted": {"batch_size": 3}, "train.update": "per_task"},
    ],
    ids=["adamw", "sgd", "adafactor", "muon", "task with state"],
)
def test_stopping_anywhere_gives_the_same_run(trainhost, changes):
    unbroken = trainhost.train(CONFIG, BUSY | changes, name="unbroken")
    # In the warm-up, at a knot, at an epoch's edge, twice running, and inside the second epoch.
    for step in (2, 6, 10, 11, 14):
        stopped = trainhost.train(CONFIG, BUSY | changes, "--stop-after", step)
        assert (stopped.status, stopped.steps_saved[-1]) == ("stopped", step)
    resumed = trainhost.train(CONFIG, BUSY | changes)
    assert resumed.status == "done"
    assert_bit_equal(resumed.weights(), unbroken.weights())
    assert timeless(resumed) == timeless(unbroken)


def test_evaluation_and_logging_do_not_shift_the_run(trainhost):
    quiet = trainhost.train(CONFIG, BUSY | {"eval.every": 0, "train.log_every": 7}, name="quiet")
    assert list(quiet.series("train/loss")) == [7, 14, 21, 22]
    busy = trainhost.train(CONFIG, BUSY | {"eval.every": 1, "task.clm.eval.samples": 1})
    assert_bit_equal(quiet.weights(), busy.weights())


def test_sigkill_at_any_moment_changes_nothing(trainhost):
    changes = BUSY | {"train.steps": 300, "checkpoint.every": 3, "logger.csv": {}}
    unbroken = trainhost.train(CONFIG, changes | {"checkpoint.every": 0}, name="unbroken")
    run = Run(trainhost.path / "runs/run")
    command = ["run", trainhost.write("run.toml", CONFIG), *settings(changes)]
    dice, kills, kills_in_a_save = random.Random(0), 0, 0

    def is_saving():
        return any(run.path.glob("checkpoints/.*.partial"))

    while kills < 12 or kills_in_a_save < 2:
        with trainhost.start(*command) as process:
            steps = (line for line in process.stderr if line.startswith(b"step"))
            for _ in range(dice.randint(1, 8)):
                next(steps)
            time.sleep(dice.uniform(0, 0.01))
            while kills % 2 and not is_saving() and process.poll() is None:
                pass
            process.kill()
        assert process.returncode == -signal.SIGKILL, "the run ended before it was killed enough"
        kills, kills_in_a_save = kills + 1, kills_in_a_save + is_saving()

    resumed = trainhost.train(CONFIG, changes)
    assert "resuming" in resumed.stderr and "damaged" not in resumed.stderr
    assert_bit_equal(resumed.weights(), unbroken.weights())
    assert timeless(resumed) == timeless(unbroken)
    assert len(list((run.path / "checkpoints").iterdir())) == 2


@pytest.mark.parametrize(
    "number, when",
    [
        (signal.SIGINT, "signal_at"),
        (signal.SIGTERM, "signal_at"),
        (signal.SIGUSR1, "signal_at"),
        (signal.SIGHUP, "signal_at"),
        (signal.SIGTERM, "signal_in_evaluation_at"),
    ],
)
def test_a_signal_saves_and_exits_with_75(trainhost, number, when):
    changes = {"task.scripted.signal": int(number), "eval.every": 4}
    unbroken = trainhost.train(SCRIPTED, changes, name="unbroken")
    stopped = trainhost.train(SCRIPTED, changes | {f"task.scripted.{when}": 4}, code=75)
    assert (stopped.status, stopped.steps_saved) == ("stopped", [4])
    assert not stopped.series("valid/scripted/loss")
    resumed = trainhost.train(SCRIPTED, changes)
    assert_bit_equal(resumed.weights(), unbroken.weights())
    assert timeless(resumed) == timeless(unbroken)


def test_nohup_keeps_a_run_going(trainhost):
    changes = {"task.scripted.signal": int(signal.SIGHUP), "task.scripted.signal_at": 4}
    command = "nohup", BINARY, "run", trainhost.write("run.toml", SCRIPTED), *settings(changes)
    subprocess.run(command, cwd=trainhost.path, env=trainhost.env, check=True)


def test_max_minutes_saves_and_exits_with_75(trainhost):
    run = trainhost.train(CONFIG, {"train.steps": 10**9, "train.max_minutes": 0.05}, code=75)
    assert run.steps_saved == [run.metrics[-1]["step"]]


def test_a_second_process_on_the_same_folder_is_refused(trainhost):
    endless = {"train.steps": 10**9, "train.log_every": 100}
    with trainhost.start("run", trainhost.write("run.toml", CONFIG), *settings(endless)) as first:
        try:
            first.stderr.readline()
            for flags in ([], ["--fresh"]):
                assert "is locked" in trainhost.train(CONFIG, endless, *flags, code=2).stderr
        finally:
            first.terminate()
            first.communicate()
    assert first.returncode == 75


def test_a_finished_run_is_left_alone(trainhost):
    log = trainhost.train(CONFIG).metrics
    again = trainhost.train(CONFIG, {"optimizer.lr": 0.5})
    assert "nothing was trained" in again.stderr
    assert "lr = 0.01" in (again.path / "config.toml").read_text()
    assert (again.status, again.metrics, again.steps_saved) == ("done", log, [10])


def test_harmless_changes_are_applied_and_printed(trainhost):
    cosine = {"schedule.kind": "cosine", "schedule.min_lr": 1e-3}
    trainhost.train(CONFIG, cosine, "--stop-after", 5)
    changes = {"optimizer.lr": 0.02, "train.steps": 12, "task.clm.batch_size": 2, "logger.csv": {}}
    run = trainhost.train(CONFIG, cosine | changes)
    for line in ("optimizer.lr: 0.01 -> 0.02", "train.steps: 10 -> 12", "logger.csv: added"):
        assert f"changed {line}\n" in run.stderr
    assert run.last("train/examples") == 5 * 4 + 7 * 2
    # The decay still ends where it was first set to.
    assert "set schedule.decay_steps = 12" in run.stderr
    assert run.series("train/lr")[9] > run.series("train/lr")[10] == run.last("train/lr") == 1e-3


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"model.width": 32}, "model.width was 16 and is now 32"),
        ({"tokenizer.plugin": "char"}, 'tokenizer.plugin was "byte" and is now "char"'),
        ({"run.seed": 2}, "run.seed was 1 and is now 2"),
        ({"optimizer.plugin": "sgd"}, "optimizer.plugin was"),
        ({"task.more.plugin": "clm"}, "task.more was added"),
        ({"data.lines.train": "valid.txt"}, "data.lines.train is not what this run began with"),
        ({"data.lines.valid": 5}, "data.lines.valid was"),
    ],
)
def test_other_changes_are_refused_by_name(trainhost, changes, message):
    before = (trainhost.train(CONFIG, {}, "--stop-after", 5).path / "config.toml").read_text()
    run = trainhost.train(CONFIG, changes, code=2)
    assert message in run.stderr
    assert (run.status, (run.path / "config.toml").read_text()) == ("stopped", before)


def test_edited_data_is_refused_but_moved_data_and_a_moved_run_are_fine(trainhost):
    unbroken = trainhost.train(CONFIG, name="unbroken")
    run = trainhost.train(CONFIG, {}, "--stop-after", 5)
    shutil.copy(trainhost.path / "train.txt", trainhost.path / "moved.txt")
    trainhost.write("train.txt", "edited\n" * 20)
    assert "train.txt is new or has changed" in trainhost.train(CONFIG, code=2).stderr

    moved = Run(run.path.rename(trainhost.path / "elsewhere"))
    trainhost("run", moved.path / "config.toml", "--set", "data.lines.train=moved.txt")
    assert_bit_equal(moved.weights(), unbroken.weights())
    assert not run.path.exists()


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-10])


def change_a_digit(path):
    data = bytearray(path.read_bytes())
    data[data.rindex(b"1")] = ord("2")
    path.write_bytes(data)


@pytest.mark.parametrize(
    "file, damage",
    [
        ("model.safetensors", cut_short),
        ("optimizer.safetensors", change_a_digit),
        ("manifest.json", change_a_digit),
        ("manifest.json", cut_short),
        ("tokenizer.state", lambda path: path.unlink()),
    ],
)
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(trainhost, file, damage):
    run = trainhost.train(CONFIG, {"checkpoint.every": 5})
    weights, log = run.weights(), timeless(run)
    damage(run.checkpoint(10) / file)
    run = trainhost.train(CONFIG, {"checkpoint.every": 5})
    assert "step-00000010 is damaged" in run.stderr and file in run.stderr
    assert_bit_equal(run.weights(), weights)
    assert timeless(run) == log

    for step in (5, 10):
        damage(run.checkpoint(step) / file)
    assert "every checkpoint" in trainhost.train(CONFIG, code=2).stderr
    assert timeless(run) == log


def test_fresh_moves_the_old_run_aside_unless_slurm_requeued_the_job(trainhost):
    old = trainhost.train(CONFIG).metrics
    run = trainhost.train(CONFIG, {"model.width": 32}, "--fresh", "--stop-after", 3)
    assert Run(trainhost.path / "runs/run.old").metrics == old
    assert run.steps_saved == [3]
    trainhost.env["SLURM_RESTART_COUNT"] = "1"
    assert "resuming" in trainhost.train(CONFIG, {"model.width": 32}, "--fresh").stderr


def test_resume_from_branches_off_or_rewinds_and_loses_nothing(trainhost):
    run = trainhost.train(CONFIG, {"checkpoint.every": 5})
    weights = run.weights()
    branch = trainhost.train(CONFIG, {}, "--resume-from", run.checkpoint(5), name="branch")
    assert_bit_equal(branch.weights(), weights)
    assert (list(branch.series("train/loss")), branch.steps_saved) == ([6, 7, 8, 9, 10], [5, 10])
    assert (
        "holds another run" in trainhost.train(CONFIG, {}, "--resume-from", branch, code=2).stderr
    )
    assert trainhost.train(
        CONFIG, {}, "--fresh", "--resume-from", 10, name="branch"
    ).steps_saved == [10]

    trainhost.train(CONFIG, {"train.steps": 7}, "--resume-from", 5)
    assert (run.steps_saved, run.metrics[-1]["step"]) == ([5, 7], 7)
    assert (run.path / "checkpoints/step-00000010.abandoned/model.safetensors").exists()


def test_a_dry_run_leaves_nothing(trainhost):
    (trainhost.path / "scratch").mkdir()
    trainhost.env["TMPDIR"] = str(trainhost.path / "scratch")
    run = trainhost.train(CONFIG, {}, "--dry-run")
    assert "train/loss" in run.stderr and "valid/clm/loss" in run.stderr
    assert not run.path.parent.exists()
    assert not list((trainhost.path / "scratch").iterdir())


def test_pruning_keeps_the_newest_the_multiples_and_each_best(trainhost):
    # Learning the training text is unlearning this one, so its best comes early.
    trainhost.write("valid.txt", "0123456789\n")
    changes = {"train.steps": 20, "checkpoint": {"every": 1, "keep": 1, "keep_every": 8}}
    changes |= {"data.same": {"plugin": "text", "valid": "train.txt"}}
    changes |= {"task.same": {"plugin": "clm", "data": "same", "weight": 0}}
    changes |= {"eval": {"every": 3, "best": ["valid/clm/loss", "valid/same/acc"]}}
    run = trainhost.train(CONFIG, changes)
    losses, accuracies = run.series("valid/clm/loss"), run.series("valid/same/acc")
    best = min(losses, key=losses.get)
    assert best not in (8, 16, 20)
    assert run.steps_saved == sorted({best, 8, 16, 20, max(accuracies, key=accuracies.get)})

    for which, step in (("best", best), (best, best), ("last", 20)):
        scores = json.loads(trainhost("eval", run, "--checkpoint", which).stdout)
        assert scores["valid/clm/loss"] == losses[step]
    assert "no checkpoint of step 4" in trainhost("eval", run, "--checkpoint", 4, code=2).stderr


def test_patience_ends_the_run_and_survives_a_resume(trainhost):
    trainhost.write("valid.txt", "0123456789\n")
    changes = {"train.steps": 100, "eval": {"every": 2, "best": "valid/clm/loss", "patience": 3}}
    losses = trainhost.train(CONFIG, changes, name="unbroken").series("valid/clm/loss")
    best = min(losses, key=losses.get)
    assert max(losses) == best + 3 * 2 < 100

    trainhost.train(CONFIG, changes, "--stop-after", best + 3)
    for _ in range(2):
        run = trainhost.train(CONFIG, changes)
        assert (run.status, run.series("valid/clm/loss")) == ("done", losses)


def test_check_warns_of_a_change_that_a_resume_would_refuse(trainhost):
    trainhost.train(CONFIG)
    assert "warning" not in trainhost("check", "run.toml").stderr
    assert "would not resume" in trainhost("check", "run.toml", "--set", "model.width=32").stderr


def test_a_failed_evaluation_loses_no_training(trainhost):
    unbroken = trainhost.train(SCRIPTED, name="unbroken")
    failed = trainhost.train(SCRIPTED, {"task.scripted.throw_in_evaluation_at": 10}, code=1)
    assert (failed.status, failed.steps_saved) == ("failed", [10])
    assert timeless(trainhost.train(SCRIPTED))[-1] == timeless(unbroken)[-1]


def test_a_blend_may_be_written_in_another_order(trainhost):
    changes = {"data.more": {"plugin": "text", "train": "valid.txt"}}
    unbroken = trainhost.train(CONFIG, changes | {"task.clm.data": ["lines", "more"]}, name="one")
    trainhost.train(CONFIG, changes | {"task.clm.data": ["lines", "more"]}, "--stop-after", 5)
    resumed = trainhost.train(CONFIG, changes | {"task.clm.data": ["more", "lines"]})
    assert_bit_equal(resumed.weights(), unbroken.weights())
