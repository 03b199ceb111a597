"""The example of preference tuning, against the same loss written in PyTorch."""

import json
import math

import pytest
import torch
import torch.nn.functional as F
from harness import BUILD
from parallel import meshes
from plugins.models.probing import SHAPE, assert_close, tensors
from plugins.models.references import peer_language_model
from tiny import CONFIG, write_corpus

LIBRARY = BUILD / "examples/task/dpo.so"
END, BETA, RATE = 256, 0.5, 0.025
PAIRS = [
    ("the cat ", "eats", "sees the lazy dog"),
    ("a ", "quick bird sees a cat", "an"),
    ("an lazy dog eats ", "the bird", "the the"),
]

TUNING = f"""
[data.preferences]
plugin = "jsonl"
train = "pairs.jsonl"
valid = "pairs.jsonl"
columns = ["prompt", "chosen", "rejected"]

[model]
init = "runs/start"

[frozen.reference]
init = "runs/reference"

[task.dpo]
plugin = "{LIBRARY}"
beta = {BETA}
batch_size = {len(PAIRS)}

[optimizer]
plugin = "sgd"
lr = {RATE}

[train]
steps = 1
clip_norm = 0
log_every = 1
"""


@pytest.fixture
def models(trainhost):
    """The weights to start from, and other ones as the reference."""
    write_corpus(trainhost)
    rows = (dict(zip(("prompt", "chosen", "rejected"), pair, strict=True)) for pair in PAIRS)
    trainhost.write("pairs.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    shape = {f"model.{key}": value for key, value in SHAPE.items()}
    return [
        tensors(trainhost.train(CONFIG, shape | {"run.seed": seed}, name=name), 10)
        for seed, name in enumerate(("start", "reference"))
    ]


def log_probability(weights, prompt, answer):
    tokens = [END, *(prompt + answer).encode(), END]
    logits = peer_language_model(weights, {"tokens": tokens[:-1], "causal": True})
    return -F.cross_entropy(logits, torch.tensor(tokens[1:]), reduction="none")[len(prompt) :].sum()


def margins(model, reference):
    def reward(prompt, answer):
        return log_probability(model, prompt, answer) - log_probability(reference, prompt, answer)

    return torch.stack([reward(prompt, good) - reward(prompt, bad) for prompt, good, bad in PAIRS])


def test_the_loss_and_the_update_are_pytorchs(trainhost, models):
    model, reference = models
    loss = -F.logsigmoid(BETA * margins(model, reference)).mean()
    loss.backward()
    assert max(weight.grad.abs().max() for weight in model.values()) * RATE > 1e-2

    for name, changes in {"whole": {}, "divided": {"train.micro_batch_tokens": 1}}.items():
        run = trainhost.train(TUNING, changes, name=name)
        assert run.last("train/loss") == pytest.approx(loss.item(), rel=1e-4)
        before = BETA * margins(model, reference)
        assert_close(run.last("train/dpo/margin"), before.mean(), "margin")
        assert run.last("train/dpo/accuracy") == pytest.approx((before > 0).float().mean().item())
        for key, value in run.weights().items():
            assert_close(value, model[key] - RATE * model[key].grad, key)
    after = margins(tensors(run, 1), reference)
    assert_close(run.last("valid/dpo/loss"), -F.logsigmoid(BETA * after).mean(), "valid")
    assert run.last("valid/dpo/accuracy") == pytest.approx((after > 0).float().mean().item())
    assert_close(run.last("valid/dpo/margin"), BETA * after.mean(), "margin")


def test_the_loss_knows_the_step_in_training_and_in_evaluation(trainhost, models):
    changes = {"task.dpo.beta": [[0, 1], [4, 5]], "optimizer.lr": 0, "train.steps": 3}
    run = trainhost.train(TUNING, changes | {"eval.every": 1})
    margin = margins(*models).mean().item()
    for split, steps in {"train": [1, 2, 3], "valid": [0, 1, 2, 3]}.items():
        expected = {step: (1 + step) * margin for step in steps}
        assert run.series(f"{split}/dpo/margin") == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("mesh", [{"data": 2}, {"tensor": 2}, {"pipeline": 2}], ids=meshes.label)
def test_a_mesh_logs_the_parts_of_the_loss_as_one_process_does(trainhost, models, mesh):
    changes = {"train.steps": 2, "train.micro_batch_tokens": 1}
    alone = meshes.train(trainhost, TUNING, changes, {})
    meshes.assert_same(meshes.train(trainhost, TUNING, changes, mesh), alone)


def test_it_learns_the_preferences_keeps_the_rules_and_refuses_another_tokenizer(trainhost, models):
    run = trainhost.train(TUNING, {"frozen.reference.init": "runs/start", "train.steps": 10})
    assert run.series("train/loss")[1] == pytest.approx(math.log(2), abs=1e-4)
    assert run.last("valid/dpo/accuracy") == 1 and run.last("valid/dpo/loss") < 0.3
    trainhost("plugins", "verify", LIBRARY, "--config", "run.toml")

    trainhost.train(CONFIG, {"tokenizer.plugin": "char"}, name="other")
    message = trainhost.refuses(TUNING, {"frozen.reference.init": "runs/other"})
    assert "task.dpo.reference must have the same tokenizer as the model" in message
