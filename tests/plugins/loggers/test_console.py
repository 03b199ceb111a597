import contextlib
import os
import pty
import re
import termios

import pytest
from harness import settings
from plugins.datasets.inspector import INSPECTOR, SENTENCES, dataset

BAR = r"step 200/200  {}loss \d\.\d{{4}}  [\d.]+k? tokens/s  0:00 left"


def arguments(trainhost):
    changes = dataset("text", trainhost.write("train.txt", SENTENCES), valid=0.1)
    changes |= {"train.steps": 200, "train.log_every": 100, "task.inspector.sample": "a\x1b[2J\nb"}
    return ["run", trainhost.write("demo.toml", INSPECTOR), *settings(changes)]


def on_a_terminal(trainhost, columns):
    """What the screen shows in the end, as lines."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    trainhost.env |= {"TERM": "xterm", "LC_ALL": "C.UTF-8"}
    written = b""
    with trainhost.start(*arguments(trainhost), stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := os.read(ours, 4096):
                written += chunk
    os.close(ours)
    assert process.returncode == 0, written
    return [line.split("\r\x1b[K")[-1] for line in written.decode().split("\r\n")]


def check_results_and_text(lines):
    assert "trainhost: demo" in lines
    assert any(re.match(r"step 200/200  valid/inspector  .*loss \d", line) for line in lines)
    assert lines[lines.index(r"  | a\x1b[2J") + 1] == r"  | b\xff"
    assert not any("\x1b" in line or "\r" in line for line in lines)


def test_plain_lines_go_to_stderr(trainhost):
    result = trainhost(*arguments(trainhost))
    lines = result.stderr.split("\n")
    check_results_and_text(lines)
    progress = r"step (\d+)/200  loss \S+  lr 0.01  grad_norm \S+  \S+ tokens/s  \d+:\d\d left"
    assert [match[1] for line in lines if (match := re.fullmatch(progress, line))] == ["100", "200"]
    assert not result.stdout


@pytest.mark.parametrize(("columns", "bar"), [(80, "█+  "), (58, "")])
def test_a_terminal_gets_one_bar_that_fits(trainhost, columns, bar):
    lines = on_a_terminal(trainhost, columns)
    check_results_and_text(lines)
    (drawn,) = (line for line in lines if line.endswith(" left"))
    assert re.fullmatch(BAR.format(bar), drawn)
    assert len(drawn) < columns
