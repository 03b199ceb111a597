"""Samples of one prompt share its forward and backward pass."""

import pytest
from plugins.models.probing import SHAPE, probe, sequence
from tiny import largest_difference

MODEL = SHAPE | {"plugin": "gpt", "preset": "llama", "kv_heads": 2}
TRAINING = {"optimizer.plugin": "sgd", "optimizer.lr": 0.5, "task.probe.report": ""}


def samples():
    """Of two prompts. Two are the same, and one has its prompt's tokens at other positions."""

    def sample(prompt, answer, **more):
        parts = sequence(*prompt), sequence(*answer)
        return [{name: parts[0][name] + parts[1][name] for name in ("tokens", "labels")} | more]

    first, second = (30, 1), (20, 2)
    return [
        *(sample(first, answer) for answer in [(9, 3), (1, 4), (14, 5), (14, 5)]),
        sample(first, (5, 6), positions=list(range(3, 38))),
        sample(second, (7, 7)) + sample(second, (8, 8)),
    ]


@pytest.mark.parametrize(
    "changes, ranks",
    [
        ({"model.sliding_window": 11}, 1),
        ({"model.lora_rank": 2, "train.recompute": True, "train.micro_batch_tokens": 70}, 1),
        ({"parallel.tensor": 2}, 2),
        ({"parallel.pipeline": 2, "train.micro_batch_tokens": 100}, 2),
    ],
)
def test_sharing_saves_work_and_changes_only_the_rounding(trainhost, changes, ranks):
    def train(shares):
        options = TRAINING | changes | {"train.share_prefixes": shares}
        run = probe(trainhost, MODEL, samples(), options, name=str(shares), ranks=ranks)
        return run, run.last("speed/flops_per_sec") / run.last("speed/tokens_per_sec")

    (shared, fewer), (apart, more) = train(True), train(False)
    assert fewer < 0.8 * more
    assert shared.series("train/loss") == pytest.approx(apart.series("train/loss"), abs=1e-5)
    assert largest_difference(shared.weights(), apart.weights()) < 1e-5
    assert largest_difference(shared.weights(1), shared.weights(2)) > 1e-3


def test_with_dropout_each_sample_keeps_its_own_noise(trainhost):
    def losses(shares):
        options = TRAINING | {"model.dropout": 0.2, "train.share_prefixes": shares}
        return probe(trainhost, MODEL, samples(), options, name=str(shares)).series("train/loss")

    assert losses(True) == losses(False)
