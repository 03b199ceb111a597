"""A tiny experiment that trains in milliseconds, and checks on its results."""

import os
import random
import subprocess

import numpy as np
from harness import ROOT

CONFIG = """\
[data.lines]
plugin = "text"
train = "train.txt"
valid = "valid.txt"

[model]
plugin = "gpt"
layers = 2
heads = 2
width = 16
context = 64

[task.clm]
data = "lines"
batch_size = 4

[optimizer]
plugin = "adamw"
lr = 1e-2

[train]
steps = 10
log_every = 1
"""

# The same, with the task that misbehaves on request.
SCRIPTED = CONFIG.replace("[task.clm]", "[task.scripted]")

WORDS = ["a", "an", "cat", "dog", "eats", "sees", "the", "quick", "lazy", "bird"]


def sentences(count, seed):
    """Lines of 1 to 59 bytes."""
    dice = random.Random(seed)
    return "".join(
        " ".join(dice.choices(WORDS, k=dice.randint(1, 10))) + "\n" for _ in range(count)
    )


def write_corpus(trainhost):
    trainhost.write("train.txt", sentences(40, seed=1))
    trainhost.write("valid.txt", sentences(10, seed=2))


def assert_bit_equal(weights, expected):
    assert weights.keys() == expected.keys()
    for name in expected:
        assert weights[name].tobytes() == expected[name].tobytes(), name


def largest_difference(weights, other):
    return max(np.abs(weights[name] - other[name]).max() for name in weights)


def timeless(run):
    """The log, without what depends on the clock."""
    clocked = ("time", "speed/")
    return [{k: v for k, v in line.items() if not k.startswith(clocked)} for line in run.metrics]


def compile_plugin(source, output, *flags, include=ROOT / "plugin_api/include"):
    """As a third party would: the system's own compiler if there is one, and only the headers."""
    compiler = "/usr/bin/cc" if os.path.exists("/usr/bin/cc") else "cc"
    output.parent.mkdir(parents=True, exist_ok=True)
    command = [compiler, "-std=c99", "-shared", "-fPIC", "-I", include, source, "-o", output]
    subprocess.run([*command, *flags], check=True)
    return output
