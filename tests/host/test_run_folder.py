"""A run changes only what it wrote, in a folder that is its own."""

import json
import shutil

import pytest
from tiny import CONFIG, assert_bit_equal, write_corpus


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name, text",
    [
        ("metrics.jsonl", '{"step": 1, "loss": 3.2}\n'),
        ("status.json", '{"status": "done", "step": 3}'),
        ("config.toml", 'title = "my site"'),
        ("checkpoints/step-00000001/manifest.json", "{}"),
        ("photos/cat.png", "meow"),
    ],
)
def test_a_folder_with_other_files_is_not_taken_over(trainhost, name, text):
    trainhost.write(f"runs/run/{name}", text)
    before = contents(trainhost.path / "runs")
    assert "holds no run" in trainhost.train(CONFIG, {}, "--fresh", code=2).stderr
    assert contents(trainhost.path / "runs") == before


def test_a_folder_may_hold_the_job_s_log_before_it_starts(trainhost):
    log = trainhost.write("runs/run/slurm-1.out", "submitted\n")
    with (
        open(trainhost.write("runs/run/messages.txt", ""), "w") as messages,
        trainhost.start("run", trainhost.write("run.toml", CONFIG), stderr=messages) as job,
    ):
        assert job.wait() == 0
    assert log.read_text() == "submitted\n"


def test_the_user_s_files_in_a_run_folder_survive_a_resume_and_pruning(trainhost):
    changes = {"checkpoint": {"every": 2, "keep": 1}}
    run = trainhost.train(CONFIG, changes, "--stop-after", 4)
    names = ["outputs/mine.jsonl", "outputs/clm.jsonl", "checkpoints/step-00000004/notes.txt"]
    names += ["checkpoints/.mine.partial", "hypotheses/step-9-by-hand/a.txt"]
    mine = [trainhost.write(f"runs/run/{name}", "mine\n") for name in names]
    trainhost.train(CONFIG, changes)
    assert [path.read_text() for path in mine] == ["mine\n"] * len(mine)
    assert run.steps_saved == [4, 10]


@pytest.mark.parametrize(
    "once", [{"checkpoint.keep_every": 2}, {"checkpoint": {"every": 2, "keep": 9}}]
)
def test_leaving_out_a_setting_prunes_nothing_that_it_kept(trainhost, once):
    run = trainhost.train(CONFIG, once)
    trainhost.train(CONFIG)
    assert run.steps_saved == [2, 4, 6, 8, 10]
    longer = {"train.steps": 20, "checkpoint.every": 2}
    trainhost.train(CONFIG, longer, "--stop-after", 14)
    assert trainhost.train(CONFIG, longer).steps_saved == [2, 4, 6, 8, 10, 18, 20]


def test_another_config_file_goes_on_with_a_run_only_unchanged_or_when_asked(trainhost):
    run = trainhost.train(CONFIG, {}, "--stop-after", 3)
    twin = trainhost.write("twin.toml", CONFIG)
    assert trainhost.train(twin, {}, "--stop-after", 5).steps_saved == [3, 5]

    before = contents(run.path)
    other = trainhost.write("other.toml", CONFIG.replace("lr = 1e-2", "lr = 0.5"))
    message = trainhost.train(other, code=2).stderr
    assert "holds the run of" in message and "twin.toml" in message and "optimizer.lr" in message
    assert contents(run.path) == before
    trainhost.train(other, {}, "--resume-from", "last", "--stop-after", 7)
    assert trainhost.train(other, {"train.steps": 9}).last("train/lr") == 0.5


def test_going_back_keeps_the_logs_of_the_steps_that_are_undone(trainhost):
    changes = {"checkpoint.every": 5, "logger.csv.file": "curve.csv"}
    run = trainhost.train(CONFIG, changes)
    old = (run.path / "metrics.jsonl").read_text().splitlines()
    header, *rows = (trainhost.path / "curve.csv").read_text().splitlines()
    trainhost.write("runs/run/hypotheses/step-00000010/valid.clm.txt", "an answer\n")

    trainhost.train(CONFIG, changes | {"optimizer.lr": 0.1}, "--resume-from", 5)
    assert (run.path / "metrics.jsonl.abandoned").read_text().splitlines() == old[5:]
    assert (run.path / "hypotheses/step-00000010.abandoned/valid.clm.txt").exists()

    trainhost.train(CONFIG, changes, "--fresh")
    kept = (trainhost.path / "curve.csv.abandoned").read_text().splitlines()
    assert kept[0] == header and set(rows) < set(kept)


def test_a_run_whose_checkpoints_are_gone_does_not_start_over_unasked(trainhost):
    run = trainhost.train(CONFIG)
    shutil.rmtree(run.path / "checkpoints")
    before = contents(run.path)
    assert "checkpoints, which are gone" in trainhost.train(CONFIG, code=2).stderr
    assert contents(run.path) == before


def test_a_resume_refuses_another_init_and_takes_one_that_moved(trainhost):
    base = trainhost.train(CONFIG, name="base")
    other = trainhost.train(CONFIG, {"run.seed": 2}, name="other")
    run = trainhost.train(CONFIG, {"model.init": base.path}, "--stop-after", 3)
    for changes in ({"model.init": other.path}, {"model.init": base.path, "model.token_map": {}}):
        assert "Undo that" in trainhost.train(CONFIG, changes, code=2).stderr
    moved = shutil.copytree(base.path, trainhost.path / "moved")
    assert trainhost.train(CONFIG, {"model.init": moved}).status == "done"

    # Starting from a run, into its own folder, would prune the run or move it away.
    before = contents(base.path)
    for flags in ([], ["--fresh"]):
        changes = {"model.init": base.path, "train.steps": 20, "checkpoint.every": 1}
        trainhost.train(CONFIG, changes, *flags, name="base", code=2)
    assert contents(base.path) == before and run.steps_saved == [3, 10]


def test_a_warm_start_scores_its_starting_point(trainhost):
    base = trainhost.train(CONFIG, name="base")
    changes = {"model.init": base.path, "optimizer.lr": 10.0, "eval.best": ["valid/clm/loss"]}
    trainhost.train(CONFIG, changes, "--stop-after", 1)
    run = trainhost.train(CONFIG, changes)
    assert run.metrics[0]["step"] == 0 and 0 not in run.steps_saved
    assert run.series("valid/clm/loss")[0] == base.last("valid/clm/loss")


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree], ids=["moved", "copied"])
def test_a_project_works_in_another_place(trainhost, relocate):
    unbroken = trainhost.train(CONFIG, name="unbroken")
    home, old = trainhost.path, trainhost.path / "old"
    trainhost.path = old
    write_corpus(trainhost)
    trainhost.train(CONFIG, {"checkpoint": {"every": 2, "keep": 9}}, "--stop-after", 4)
    scores = trainhost("eval", "runs/run").stdout

    trainhost.path = home / "deeper/new"
    relocate(old, trainhost.path)
    if old.exists():
        (old / "valid.txt").write_text("the original has gone its own way\n")
    assert trainhost("eval", "runs/run").stdout == scores
    trainhost("run", "runs/run/config.toml", "--stop-after", 6)
    run = trainhost.train(CONFIG, {"train.log_every": 2})
    assert_bit_equal(run.weights(), unbroken.weights())

    # An older checkpoint follows data that has moved on its own.
    (trainhost.path / "valid.txt").rename(trainhost.path / "held-out.txt")
    trainhost.train(CONFIG, {"data.lines.valid": "held-out.txt", "train.steps": 11})
    if not old.exists():
        assert trainhost("eval", "runs/run", "--checkpoint", 4).stdout == scores


def test_the_last_line_says_truly_how_to_resume(trainhost):
    base = trainhost.train(CONFIG, {"checkpoint.every": 5}, name="base")
    branch = ["--resume-from", base.checkpoint(5)]
    brief = {"train.steps": 10**9, "train.max_minutes": 1e-4}
    first = trainhost.train(CONFIG, brief, *branch, code=75)
    assert first.stderr.endswith("; the same command resumes\n")
    stopped_at = first.checkpoint()
    assert f"resuming from {stopped_at}" in trainhost.train(CONFIG, brief, *branch, code=75).stderr

    for flags in (["--resume-from", "last"], ["--fresh"]):
        message = trainhost.train(CONFIG, brief, *flags, code=75).stderr
        assert message.endswith(f"; to resume, leave out {flags[0]}\n")
    trainhost.env["TORCHELASTIC_RESTART_COUNT"] = "1"
    assert "resuming" in trainhost.train(CONFIG, brief, "--fresh", code=75).stderr


def test_a_run_on_very_many_files_resumes_and_notices_an_edit(trainhost):
    for number in range(2500):
        trainhost.write(f"many/{number:04}.txt", f"file {number}\n")
    changes = {"data.lines.train": "many/*.txt"}
    run = trainhost.train(CONFIG, changes, "--stop-after", 5)
    inputs = json.loads((run.checkpoint() / "manifest.json").read_text())["inputs"]
    assert len(inputs["data.lines.train"]) <= 1000
    trainhost.write("many/0301.txt", "edited\n")
    assert "0300.txt on has changed" in trainhost.train(CONFIG, changes, code=2).stderr
    trainhost.write("many/0301.txt", "file 301\n")
    assert trainhost.train(CONFIG, changes).status == "done"


def test_a_report_replaces_only_a_report(trainhost):
    run = trainhost.train(CONFIG)
    for _ in range(2):
        trainhost("report", run)
    page = trainhost.write("report.html", "<h1>My findings</h1>")
    assert "is no report" in trainhost("report", run, code=2).stderr
    assert page.read_text() == "<h1>My findings</h1>"
