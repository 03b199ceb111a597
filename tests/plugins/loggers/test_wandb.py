"""With the official client, offline."""

import html
import json
import struct
import sys

import pytest
import tomllib
from plugins.loggers.watching import (
    AWKWARD,
    SAMPLE,
    assert_nowhere,
    by_name,
    train,
)

KEY = "5ec2e7" + "0" * 34
LOGGER = {"logger.wandb": {"mode": "offline", "python": sys.executable, "wait_seconds": 300}}
BLOCK_BYTES = 32768


@pytest.fixture(autouse=True)
def offline(trainhost):
    trainhost.env = {name: value for name, value in trainhost.env.items() if "WANDB" not in name}
    trainhost.env |= {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_API_KEY": KEY,
        "HOME": str(trainhost.path),
    }


def records(path):
    """The client's transaction log is framed as LevelDB's, after a header of seven bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, message = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        _, size, kind = struct.unpack_from("<IHB", data, at)
        message += data[at + 7 : at + 7 + size]
        at += 7 + size
        if -at % BLOCK_BYTES < 7:
            at += -at % BLOCK_BYTES
        if kind in (1, 4):  # A whole record, or the last part of one.
            yield Record.FromString(message)
            message = b""


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


class Piece:
    """What one process logged."""

    def __init__(self, path):
        found = list(records(path))
        self.files = path.parent / "files"
        self.run = next(each.run for each in found if each.HasField("run"))
        self.config = values(self.run.config.update)
        self.rows = [values(each.history.item) for each in found if each.HasField("history")]
        self.lines = [
            {"step": row["_step"]}
            | {
                name: value
                for name, value in row.items()
                if name[0] != "_" and "sample" not in name
            }
            for row in self.rows
        ]


def pieces(run):
    return [Piece(path) for path in sorted(run.path.glob("wandb/offline-run-*/*.wandb"))]


def test_a_resumed_run_goes_on_with_each_step_once(trainhost):
    before = train(trainhost, LOGGER | AWKWARD | {"train.steps": 5})
    lost = before.metrics
    before.checkpoint(5).rename(trainhost.path / "lost")
    run = train(trainhost, LOGGER | AWKWARD)
    first, second = pieces(run)
    assert first.lines == lost
    assert second.lines == run.metrics[5:]
    assert first.run.run_id == second.run.run_id == (run.path / "id").read_text().strip()
    assert (second.run.display_name, second.run.project) == ("run", "trainhost")

    saved = (run.path / "config.toml").read_text()
    assert second.config["task"] == tomllib.loads(saved)["task"]
    assert (second.files / "config.toml").read_text() == saved
    (page,) = second.files.glob("media/html/**/*.html")
    text = page.read_bytes().decode().split('pre-wrap">')[1].removesuffix("</pre>")
    assert "<" not in text and html.unescape(text) == SAMPLE + "\ufffd"
    assert "warning" not in run.stderr
    assert_nowhere(KEY, run)


@pytest.mark.parametrize("is_each_wanted", [False, True])
def test_each_tensor_rank_may_have_a_run(trainhost, is_each_wanted):
    changes = {
        "model.heads": 2,
        "parallel.tensor": 2,
        "logger.wandb.per_tensor_rank": is_each_wanted,
    }
    run = train(trainhost, LOGGER | changes, "--nproc", 2)
    found = pieces(run)
    names = ["run_tp_group_0", "run_tp_group_1"] if is_each_wanted else ["run"]
    assert sorted(piece.run.display_name for piece in found) == names
    assert len({piece.run.run_id for piece in found}) == len(names)
    for piece in found:
        assert by_name(piece.lines)["train/loss"] == by_name(run.metrics)["train/loss"]
        assert piece.config["parallel"]["tensor"] == 2


def test_a_python_without_the_client_costs_a_warning(trainhost):
    bare = trainhost.write("bare", f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    bare.chmod(0o755)
    for python, message in ((bare, "has no wandb. Install it"), ("./none", "cannot run ./none")):
        run = train(trainhost, LOGGER | {"logger.wandb.python": python}, "--fresh")
        assert run.status == "done"
        assert message in run.stderr
