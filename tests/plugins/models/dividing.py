"""Compares a model that is divided among ranks with the same model in one process."""

import math

import numpy as np
import tiny
from plugins.models.probing import probe

SGD = {
    "run.threads": 1,
    "optimizer.plugin": "sgd",
    "optimizer.lr": 0.3,
    "train.steps": 20,
    "train.clip_norm": 1.0,
    "checkpoint.every": 20,
}
DROPOUT = {"dropout": 0.2, "attention_dropout": 0.2}
# The examples go one at a time, and one has a single token: fewer than there are ranks.
APART = {"train.micro_batch_tokens": 1}


def assert_near(actual, expected, what):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4, err_msg=what)


def assert_same_run(divided, alone):
    scores = {name for line in alone.metrics for name in line if name.endswith(("loss", "norm"))}
    for name in scores:
        assert_near(list(divided.series(name).values()), list(alone.series(name).values()), name)
    losses = alone.series("train/loss")
    assert losses[max(losses)] < losses[1] - 0.1
    weights = divided.weights()
    assert weights.keys() == alone.weights().keys()
    for name, value in alone.weights().items():
        assert_near(weights[name], value, name)


def layout(mesh):
    return {f"parallel.{axis}": size for axis, size in mesh.items()}, math.prod(mesh.values())


def assert_same_training(trainhost, model, examples, changes=None, **mesh):
    """On known examples. It returns both runs."""
    changes = SGD | {"task.probe.smoothing": 0.1, "task.probe.report": ""} | (changes or {})
    axes, ranks = layout(mesh)
    alone = probe(trainhost, model, examples, changes, name="alone")
    divided = probe(trainhost, model, examples, changes | axes, ranks=ranks)
    assert_same_run(divided, alone)
    return divided, alone


def assert_same_probe(trainhost, model, examples, changes=None, **mesh):
    """Training, then inference and beam search."""
    beam = 2 if examples[0][-1]["causal"] else 0
    report = {"report": "report.json", "first_report": SGD["train.steps"], "beam": beam}
    changes = {f"task.probe.{option}": value for option, value in report.items()} | (changes or {})
    divided, alone = assert_same_training(trainhost, model, examples, changes, **mesh)
    for name in ("logits", "log_probs"):
        assert_near(divided.report[name], alone.report[name], name)
    if beam:
        for found, expected in zip(divided.report["beams"], alone.report["beams"], strict=True):
            assert [each["tokens"] for each in found] == [each["tokens"] for each in expected]
            assert_near([each["score"] for each in found], [e["score"] for e in expected], "beams")


def assert_same_language_model(trainhost, changes, **mesh):
    """Training and evaluation on text."""
    tiny.write_corpus(trainhost)
    axes, ranks = layout(mesh)
    alone = trainhost.train(tiny.CONFIG, SGD | changes, name="alone")
    divided = trainhost.train(tiny.CONFIG, SGD | changes | axes, "--nproc", ranks)
    assert alone.series("valid/clm/loss")
    assert_same_run(divided, alone)
