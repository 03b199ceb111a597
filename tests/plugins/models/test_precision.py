"""Sixteen bits stay near thirty-two."""

import numpy as np
import pytest
from plugins.models.forms import CAUSAL, FORMS, GEMMA, T5
from plugins.models.probing import pairs, probe

SGD = {"run.threads": 1, "optimizer.plugin": "sgd", "optimizer.lr": 0.3, "task.probe.report": ""}
BF16 = {"train.precision": "bf16"}
FP16 = {"train.precision": "fp16"}
# Neighbours differ: weights and biases, queries and keys, the two ends of a sublayer. On a CPU,
# any fp16 takes the plain form.
MIXED = BF16 | {
    "train.precision_rules": {
        "*.bias": "fp32",
        "*_norm.weight": "fp16",
        "*.key_value.weight": "fp16",
        "*.down.weight": "fp32",
        "*.positions.weight": "fp16",
    }
}
MODELS = {name: form[:2] for name, form in FORMS.items()} | {
    "gemma": (GEMMA, CAUSAL),
    "t5": (T5, pairs()),
    # Rounding flips some of ReLU's units, which alone moves their gradients by a tenth.
    "xlm": (FORMS["xlm"][0] | {"activation": "gelu"}, FORMS["xlm"][1]),
}


def relative_error(actual, expected):
    return np.linalg.norm(np.subtract(actual, expected)) / np.linalg.norm(expected)


def last_updates(run):
    before = run.weights(1)
    return {name: value - before[name] for name, value in run.weights(2).items()}


@pytest.mark.parametrize(
    ("form", "precision", "mesh", "tolerance"),
    [
        ("gpt2", BF16, {}, 0.03),
        ("llama", FP16, {}, 0.004),
        ("gemma", FP16, {}, 0.01),
        ("t5", BF16, {}, 0.1),
        ("xlm", MIXED, {}, 0.05),
        ("xlm", MIXED, {"parallel.tensor": 2}, 0.05),
        ("xlm", BF16, {"parallel.tensor": 2}, 0.05),
        ("llama", BF16, {"parallel.context": 2}, 0.03),
        ("llama", FP16, {"parallel.context": 2}, 0.004),
        ("gpt2", BF16, {"parallel.zero": 3}, 0.03),
    ],
    ids=[
        "bf16",
        "fp16",
        "fp16-window",
        "bf16-position-bias",
        "mixed",
        "mixed-tensor",
        "bf16-tensor",
        "bf16-context",
        "fp16-context",
        "bf16-zero",
    ],
)
def test_the_loss_and_every_gradient(trainhost, form, precision, mesh, tolerance):
    model, examples = MODELS[form]
    exact = probe(trainhost, model, examples, SGD, name="exact")
    run = probe(trainhost, model, examples, SGD | precision | mesh, ranks=2 if mesh else 1)
    assert run.last("train/loss") == pytest.approx(exact.last("train/loss"), rel=tolerance / 20)
    updates = last_updates(run)
    expected = {name: each for name, each in last_updates(exact).items() if each.any()}
    errors = {name: relative_error(updates[name], each) for name, each in expected.items()}
    assert all(error < tolerance for error in errors.values()), errors
    assert max(errors.values()) > 1e-5


@pytest.mark.parametrize("precision", [BF16, MIXED], ids=["bf16", "mixed"])
def test_logits_and_cached_decoding(trainhost, precision):
    model, examples, _ = FORMS["xlm"]
    changes = {"task.probe.beam": 2}
    exact = probe(trainhost, model, examples, changes, name="exact").report
    report = probe(trainhost, model, examples, changes | precision).report
    for name in ("logits", "log_probs"):
        assert 1e-5 < relative_error(report[name], exact[name]) < 0.02
    best, expected = ([beams[0]["score"] for beams in each["beams"]] for each in (report, exact))
    assert best == pytest.approx(expected, rel=0.02)
