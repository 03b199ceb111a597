"""Tab completion, typed into real shells."""

import os
import pty
import select
import shutil
import subprocess

import pytest
from harness import BINARY
from tiny import CONFIG

# What is typed before the Tab, and the words that the line then has.
CASES = {
    "gener": "generate",
    "run exp.toml --stop": "run exp.toml --stop-after",
    "run ex": "run exp.toml",
    "plugins ver": "plugins verify",
    "plugins new tok": "plugins new tokenizer",
    "run exp.toml --set sched\twarm\t5": "run exp.toml --set schedule.warmup=5",
    "run exp.toml --set task.clm.packing=d": "run exp.toml --set task.clm.packing=documents",
    "run exp.toml --set data.li\tspl\tpara": "run exp.toml --set data.lines.split=paragraph",
}

# How each starts, and how the manual has it load the script.
SHELLS = {
    "bash": ("--norc -i", 'eval "$(trainhost completion bash)"'),
    "zsh": ("-f -i", 'autoload -U compinit; compinit -u -D; eval "$(trainhost completion zsh)"'),
    "fish": ("--no-config -i", "trainhost completion fish | source"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(trainhost, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    flags, loading = SHELLS[shell]
    trainhost.write("exp.toml", CONFIG)
    # The script calls the real program. A line that is entered is only written down.
    trainhost.write(
        "bin/trainhost",
        f'#!/bin/sh\n[ "$1" = completion ] && exec {BINARY} "$@"\necho "$@" >>entered\n',
    ).chmod(0o755)
    path = f"{trainhost.path}/bin:{os.environ['PATH']}"
    env = {"PATH": path, "HOME": str(trainhost.path), "TERM": "dumb"}
    keys = [loading, *(f"trainhost {typed}\t" for typed in CASES), "exit\n"]

    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command = ["setsid", "--ctty", shell, *flags.split()]
    with subprocess.Popen(command, cwd=trainhost.path, env=env, **streams) as process:
        try:
            os.write(keyboard, "\n".join(keys).encode())
            for _ in range(3000):
                if process.poll() is not None:
                    break
                if select.select([keyboard], [], [], 0.1)[0]:
                    os.read(keyboard, 1 << 16)
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)
    assert (trainhost.path / "entered").read_text().splitlines() == list(CASES.values())


def offered(trainhost, line):
    return trainhost("completion", "--line", f"trainhost {line}").stdout.split()


def test_every_command_and_flag_of_the_help_is_offered(trainhost):
    overview = trainhost("--help").stdout.splitlines()
    commands = {line.split()[0] for line in overview if line.startswith("  ")}
    assert set(offered(trainhost, "")) == commands | {"--help", "--version"}
    flags = {word for word in trainhost("generate", "--help").stdout.split() if word[:2] == "--"}
    assert set(offered(trainhost, "generate runs/a -")) == flags


def test_a_strangers_config_gets_no_code_loaded_and_nothing_onto_the_line(trainhost):
    trainhost.write("own/task/own.so", "Loading this would be an error.")
    config = 'run.plugin_path = "own"\ntask.own = {}\ntask.other.plugin = "own/task/own.so"\n'
    trainhost.write("exp.toml", config + 'task."o;date" = {}')
    assert offered(trainhost, "run exp.toml --set task.o") == ["task.other.", "task.own."]
    for table in ("task.own", "task.other"):
        assert offered(trainhost, f"run exp.toml --set {table}.we") == [f"{table}.weight="]
