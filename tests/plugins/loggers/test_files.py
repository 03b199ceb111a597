"""The loggers `jsonl` and `csv`."""

import csv
import json
import shutil

import pytest
from plugins.datasets.inspector import INSPECTOR, SENTENCES, dataset

NAME = 'a "b",\nc'
SAMPLE = 'say "hi"\n\x1b[2J'
CONFIG = f"""{INSPECTOR}
sample = {json.dumps(SAMPLE)}
measure = {json.dumps(NAME)}
values = [1e16, 0.1, 1e-7, -2.5, 3]

[logger.csv]

[checkpoint]
every = 3
"""


def train(trainhost, changes=None, **options):
    data = dataset("text", trainhost.write("train.txt", SENTENCES), valid=0.1)
    steps = {"train.steps": 6, "train.log_every": 1}
    return trainhost.train(CONFIG, data | steps | (changes or {}), **options)


def csv_rows(path):
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file, strict=True))
    assert all(None not in row and None not in row.values() for row in rows)
    return [{name: json.loads(cell) for name, cell in row.items() if cell} for row in rows]


def samples(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_both_files_hold_the_same_numbers(trainhost):
    run = train(trainhost)
    assert all(list(line)[:2] == ["step", "time"] for line in run.metrics)
    logged = list(run.series(f"train/inspector/{NAME}").values())
    assert list(map(repr, logged)) == ["10000000000000000", "0.1", "1e-07", "-2.5", "3"]
    assert csv_rows(run.path / "metrics.csv") == run.metrics
    assert samples(run.path / "samples.jsonl")[0]["text"] == SAMPLE + "\ufffd"


def test_a_number_that_is_not_finite_leaves_the_json_strict(trainhost):
    """The perplexity of a model that one huge step has wrecked."""
    run = train(trainhost, {"train.steps": 1, "optimizer.lr": 1e30, "train.clip_norm": 0})
    assert run.last("valid/inspector/ppl") is None
    with open(run.path / "metrics.csv", newline="") as file:
        assert next(csv.DictReader(file))["valid/inspector/ppl"] in ("inf", "nan")


@pytest.mark.parametrize("tail", [b"", b'{"ste', b"\0\0\0\n"], ids=["whole", "torn", "zeroed"])
def test_no_step_appears_twice_after_a_resume(trainhost, tail):
    before = train(trainhost)
    kept = before.metrics[:3]
    shutil.rmtree(before.checkpoint(6))
    for name in ("metrics.jsonl", "metrics.csv", "samples.jsonl"):
        with open(before.path / name, "ab") as file:
            file.write(tail)
    run = train(trainhost)
    assert [line["step"] for line in run.metrics] == [1, 2, 3, 4, 5, 6]
    assert run.metrics[:3] == kept
    assert csv_rows(run.path / "metrics.csv") == run.metrics
    assert [line["step"] for line in samples(run.path / "samples.jsonl")] == [1, 2, 3, 4, 5, 6]
    assert ("moved 1 damaged lines" in run.stderr) == tail.startswith(b"\0")


def test_the_files_can_lie_elsewhere(trainhost):
    train(trainhost, {"logger.csv.file": "logs/a.csv", "logger.jsonl.file": "logs/a.jsonl"})
    logs = trainhost.path / "logs"
    assert {path.name for path in logs.iterdir()} == {"a.csv", "a.jsonl", "a.samples.jsonl"}
    assert csv_rows(logs / "a.csv") == samples(logs / "a.jsonl")


@pytest.mark.parametrize("logger", ["jsonl", "csv"])
def test_another_file_is_not_overwritten(trainhost, logger):
    notes = trainhost.write("notes.txt", "1 thing to do\n")
    run = train(trainhost, {f"logger.{logger}.file": notes}, code=2)
    assert "notes.txt holds something other than this log" in run.stderr
    assert notes.read_text() == "1 thing to do\n"


@pytest.mark.parametrize("logger", ["jsonl", "csv"])
def test_a_full_disk_is_an_error(trainhost, logger):
    run = train(trainhost, {f"logger.{logger}.file": "/dev/full"}, code=1)
    assert "cannot write /dev/full: No space left on device" in run.stderr
