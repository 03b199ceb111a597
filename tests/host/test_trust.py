"""Someone else's run folder runs none of their code."""

import shutil

import pytest
from harness import ROOT
from tiny import CONFIG, compile_plugin

MARK = """
#include <stdio.h>
__attribute__((constructor)) static void mark(void) { fclose(fopen("loaded", "w")); }
"""
COMMANDS = [
    ("generate", "runs/run", "--max-tokens", 1),
    ("eval", "runs/run/checkpoints/step-00000010"),
    ("tokenize", "runs/run/config.toml"),
    ("export", "runs/run", "exported"),
    ("check", "extending.toml"),
    ("run", "runs/run/config.toml"),
]


def marked_task(trainhost, path, *flags):
    """A task that leaves the file `loaded` when its library is."""
    marker = trainhost.write("marker.c", MARK)
    source = ROOT / "plugin_api/examples/focal_loss.c"
    return compile_plugin(source, trainhost.path / path, marker, *flags)


def was_loaded(trainhost):
    marker = trainhost.path / "loaded"
    existed = marker.exists()
    marker.unlink(missing_ok=True)
    return existed


def become_someone_else(trainhost):
    trainhost.env["XDG_STATE_HOME"] = str(trainhost.path / "other-state")


@pytest.mark.parametrize(
    "changes",
    [
        {"task.clm.plugin": "lib/task/mine.so"},
        {"task.clm.plugin": "mine", "run.plugin_path": "lib"},
    ],
    ids=["path", "plugin_path"],
)
def test_a_library_that_a_run_names_is_loaded_only_for_its_user(trainhost, changes):
    marked_task(trainhost, "lib/task/mine.so")
    trainhost.train(CONFIG, changes)
    trainhost.write("extending.toml", 'extends = "runs/run/config.toml"')
    shutil.rmtree(trainhost.path / "cache")
    assert was_loaded(trainhost)
    trainhost("eval", "runs/run")
    assert was_loaded(trainhost)

    become_someone_else(trainhost)
    trainhost("eval", "runs/run", "--trust-plugins")
    assert was_loaded(trainhost)
    for command in COMMANDS:
        flags = [] if command[0] == "export" else ["--set", "task.clm.batch_size=2"]
        result = trainhost(*command, *flags, code=0 if command[0] == "tokenize" else 2)
        assert command[0] == "tokenize" or "--trust-plugins" in result.stderr
        assert not was_loaded(trainhost), command


def test_a_rebuilt_library_is_new_code_and_is_named_on_resume(trainhost):
    changes = {"task.clm.plugin": marked_task(trainhost, "mine.so")}
    trainhost.train(CONFIG, changes, "--stop-after", 3)
    assert "another build" not in trainhost.train(CONFIG, changes, "--stop-after", 5).stderr
    marked_task(trainhost, "mine.so", "-O1")
    assert "mine.so" in trainhost("eval", "runs/run", code=2).stderr
    assert "changed task.clm: its plugin" in trainhost.train(CONFIG, changes).stderr
    trainhost("eval", "runs/run")


@pytest.mark.parametrize(
    "key, value",
    [
        ("runner.python.sandbox", False),
        ("runner.python.python", "./their-python"),
        ("logger.csv.file", "curve.csv"),
    ],
)
def test_so_are_the_options_that_start_programs_or_write_elsewhere(trainhost, key, value):
    trainhost.train(CONFIG, {key: value}, "--stop-after", 3)
    trainhost("run", "runs/run/config.toml", "--stop-after", 5)
    become_someone_else(trainhost)
    assert f"the run names {key}" in trainhost("run", "runs/run/config.toml", code=2).stderr
    trainhost("run", "runs/run/config.toml", "--trust-plugins")


def test_a_config_that_lies_in_its_own_run_folder_stays_its_users(trainhost):
    config = trainhost.write(
        "own/exp.toml",
        CONFIG.replace('= "train', '= "../train').replace('= "valid', '= "../valid')
        + '[logger.csv]\nfile = "../curve.csv"\n[run]\ndir = "."\n',
    )
    trainhost("run", config, "--stop-after", 3)
    assert "resuming" in trainhost("run", config).stderr


@pytest.mark.parametrize("name", ["metrics.jsonl", "metrics.jsonl.abandoned", ".lock"])
def test_a_link_in_a_run_folder_is_not_written_through(trainhost, name):
    run = trainhost.train(CONFIG, {"checkpoint.every": 2}, "--stop-after", 3)
    shutil.rmtree(run.checkpoint(3))
    (run.path / name).unlink(missing_ok=True)
    (run.path / name).symlink_to(trainhost.path / "elsewhere")
    process = trainhost.start("run", "runs/run/config.toml")
    assert f"{name}: it is a link" in process.communicate()[1].decode()
    assert not (trainhost.path / "elsewhere").exists()
