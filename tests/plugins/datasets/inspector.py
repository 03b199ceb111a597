"""Asks the task in inspector.cpp what the bundled plugins give it."""

import json

from harness import settings

MODEL = """
[model]
plugin = "gpt"
layers = 1
heads = 1
width = 8
context = 16

[optimizer]
plugin = "sgd"
lr = 0.01

[run]
threads = 1

[train]
steps = 1
"""
INSPECTOR = MODEL + '[task.inspector]\ndata = "corpus"\nbatch_size = 1\n'
CLM = MODEL + '[task.clm]\ndata = "corpus"\nbatch_size = 2\n'
EN_DE = {"task.inspector.from": "en", "task.inspector.to": "de"}
SENTENCES = "".join(f"the {i} quick brown foxes jump over {i * i} lazy dogs\n" for i in range(40))


def within(table, keys):
    return {f"{table}.{key}": value for key, value in keys.items()}


def dataset(plugin, train, **options):
    return within("data.corpus", {"plugin": plugin, "train": train} | options)


def inspector(trainhost, changes, long_options=""):
    """The task's report, and the command's messages under "stderr"."""
    config = trainhost.write("inspector.toml", INSPECTOR + long_options)
    result = trainhost(
        "check", config, *settings({"task.inspector.report": "report.json"} | changes)
    )
    return json.loads((trainhost.path / "report.json").read_text()) | {"stderr": result.stderr}


def records(trainhost, changes):
    return inspector(trainhost, changes)["records"]


def texts(trainhost, changes):
    return [record["text"] for record in records(trainhost, changes)]
