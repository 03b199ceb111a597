"""Runs a model on known examples, through the `probe` task."""

import json
import random

import torch

CONFIG = """
[run]
threads = 2

[data.unused]
plugin = "text"
train = "unused.txt"
lang = "en"

[task.probe]
data = "unused"
from = "en"
to = "de"
batch_size = 1

[optimizer]
plugin = "reveal"
lr = 0.01

[schedule]
kind = "constant"
warmup = 0

[train]
steps = 2
clip_norm = 0
log_every = 1

[checkpoint]
every = 1
keep = 20
"""
GERMAN, ENGLISH = 0, 1
SHAPE = {"layers": 2, "heads": 4, "width": 32, "ffn": 56, "context": 80}


def sequence(length, seed, causal=True, labelled=True, **constant_columns):
    draw = random.Random(seed)
    made = {"causal": causal, "tokens": [draw.randrange(4, 256) for _ in range(length)]}
    if labelled:
        made["labels"] = [-1 if i % 5 == 3 else draw.randrange(256) for i in range(length)]
    return made | {name: [value] * length for name, value in constant_columns.items()}


def singles(causal):
    return [[sequence(length, length, causal, languages=ENGLISH)] for length in (1, 9, 70, 17)]


def pairs():
    return [
        [
            sequence(source, source, causal=False, labelled=False, languages=ENGLISH),
            sequence(target, 100 + target, languages=GERMAN),
        ]
        for source, target in ((5, 1), (1, 8), (60, 53), (11, 14))
    ]


def probe(trainhost, model, examples, changes=None, name="run", code=0, ranks=1):
    """The run, with the task's last report as `report`."""
    trainhost.write("unused.txt", "unused\n")
    trainhost.write("examples.json", json.dumps(examples))
    options = {f"model.{key}": value for key, value in model.items()}
    flags = ["--nproc", ranks] if ranks > 1 else []
    run = trainhost.train(CONFIG, options | (changes or {}), *flags, name=name, code=code)
    report = trainhost.path / "report.json"
    run.report = json.loads(report.read_text()) if report.exists() else None
    return run


def tensors(run, step):
    weights = run.weights(step)
    return {name: torch.tensor(value, requires_grad=True) for name, value in weights.items()}


def labelled_logits(reference, weights, examples):
    """The logits of the tokens that have a label, and those labels."""
    logits = torch.cat([reference(weights, *example) for example in examples])
    labels = torch.tensor([label for example in examples for label in example[-1]["labels"]])
    return logits[labels >= 0], labels[labels >= 0]


def assert_close(actual, expected, what):
    expected = torch.as_tensor(expected).detach()
    actual = torch.as_tensor(actual).detach().to(expected.dtype).reshape(expected.shape)
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4, msg=lambda m: f"{what}: {m}")


def assert_same_training(trainhost, form, changes, make_optimizers, clip_norm=0.5):
    """Ten clipped steps give the weights that torch.optim gives from the same start."""
    model, examples, reference = form
    changes = changes | {"train.clip_norm": clip_norm}
    start = probe(trainhost, model, examples, changes | {"train.steps": 0}, name="start")
    run = probe(trainhost, model, examples, changes | {"train.steps": 10, "checkpoint.every": 10})
    assert max(run.series("train/grad_norm").values()) > clip_norm

    weights = tensors(start, 0)
    optimizers = make_optimizers(weights)
    for _ in range(10):
        torch.nn.functional.cross_entropy(*labelled_logits(reference, weights, examples)).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), clip_norm)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    for name, value in run.weights(10).items():
        assert_close(value, weights[name], name)


def decay_groups(weights, decay):
    return [
        {"params": [w for w in weights.values() if w.dim() > 1], "weight_decay": decay},
        {"params": [w for w in weights.values() if w.dim() == 1], "weight_decay": 0.0},
    ]
