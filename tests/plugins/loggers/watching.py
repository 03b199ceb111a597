"""Runs whose loggers and monitors can be watched while they train."""

import contextlib
import json
import shutil
import time

from harness import Run, settings
from plugins.datasets.inspector import INSPECTOR, SENTENCES, dataset

# What a user's text might hold that some format would take for its own.
NAME = 'a "b",\n<i>c</i> \\ =1+1 é'
SAMPLE = '<script>alert(1)</script>\n```\n# **no** title\r\n\x1b[2J "é"'
VALUES = [1e16, 0.1, 1e-7, -2.5, 3]
AWKWARD = {
    "task.inspector.sample": SAMPLE,
    "task.inspector.measure": NAME,
    "task.inspector.values": VALUES,
}


def changed(trainhost, changes):
    # Tests talk only to their own servers, and directly.
    trainhost.env |= {"no_proxy": "*"}
    data = dataset("text", trainhost.write("train.txt", SENTENCES), valid=0.1)
    return data | {"train.steps": 6, "train.log_every": 1, "checkpoint.every": 3} | changes


def train(trainhost, changes, *flags, **options):
    return trainhost.train(INSPECTOR, changed(trainhost, changes), *flags, **options)


def refuses(trainhost, changes):
    return trainhost.refuses(INSPECTOR, changed(trainhost, changes))


def assert_nowhere(secret, run):
    assert secret not in run.stderr
    for path in run.path.rglob("*"):
        assert not path.is_file() or secret.encode() not in path.read_bytes(), path


class Watched(Run):
    def __init__(self, path, process, messages):
        self.path, self.process, self.messages = path, process, messages

    @property
    def stderr(self):
        return self.messages.read_text()

    @property
    def metrics(self):
        """Without a line that is still being written."""
        log = self.path / "metrics.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [json.loads(line) for line in lines]

    def until(self, condition):
        deadline = time.monotonic() + 300
        while not (found := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.stderr
            time.sleep(0.1)
        return found

    def line_with(self, name):
        return self.until(lambda: next((line for line in self.metrics if name in line), None))


@contextlib.contextmanager
def running(trainhost, changes):
    """A run that goes on until the block ends, and then must stop in good order."""
    endless = {"train.steps": 10**9, "train.log_every": 50, "checkpoint.every": 0}
    quiet = {"run.dir": "runs/run", "logger.console.enabled": False}
    arguments = settings(changed(trainhost, endless | quiet | changes))
    messages = trainhost.path / "stderr.txt"
    with (
        messages.open("w") as stderr,
        trainhost.start(
            "run", trainhost.write("run.toml", INSPECTOR), *arguments, stderr=stderr
        ) as process,
    ):
        try:
            run = Watched(trainhost.path / "runs/run", process, messages)
            run.until(lambda: (run.path / "id").exists())
            yield run
            process.terminate()
            assert process.wait(timeout=300) == 75, run.stderr
        finally:
            process.kill()


def train_again_from_step_3(trainhost, changes, **options):
    """As after a crash: steps 4 to 6 have been logged, but not saved."""
    shutil.rmtree(train(trainhost, changes, **options).checkpoint(6))
    return train(trainhost, changes, **options)


def by_name(lines):
    """Lines of a log as {name: [(step, value), ...]}."""
    series = {}
    for line in lines:
        for name in line.keys() - {"step"}:
            series.setdefault(name, []).append((line["step"], line[name]))
    return series
