"""Ten steps of each optimizer match torch.optim's. The models' tests cover AdamW on more forms."""

import pytest
import torch
from plugins.models.forms import FORMS
from plugins.models.probing import assert_same_training, decay_groups, probe

FORM = FORMS["gpt"]


def table(plugin, **options):
    return {f"optimizer.{key}": value for key, value in ({"plugin": plugin} | options).items()}


@pytest.mark.parametrize("options", [{}, {"momentum": 0.9}, {"momentum": 0.9, "nesterov": True}])
def test_sgd(trainhost, options):
    assert_same_training(
        trainhost,
        FORM,
        table("sgd", lr=0.1, weight_decay=0.05, **options),
        lambda weights: [torch.optim.SGD(decay_groups(weights, 0.05), 0.1, **options)],
    )


def test_adafactor(trainhost):
    assert_same_training(
        trainhost,
        FORM,
        table("adafactor", lr=0.02, weight_decay=0.1),
        lambda weights: [torch.optim.Adafactor(decay_groups(weights, 0.1), 0.02)],
    )


@pytest.mark.parametrize(("adjust", "nesterov"), [("match_rms_adamw", True), ("original", False)])
def test_muon(trainhost, monkeypatch, adjust, nesterov):
    # PyTorch orthogonalises in bfloat16, whose rounding is far above the tolerance.
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)

    def optimizers(weights):
        matrices = {name: w for name, w in weights.items() if "layers" in name and w.dim() == 2}
        others = {name: w for name, w in weights.items() if name not in matrices}
        return [
            torch.optim.Muon(matrices.values(), 0.004, nesterov=nesterov, adjust_lr_fn=adjust),
            torch.optim.AdamW(decay_groups(others, 0.1), 0.001, eps=1e-6),
        ]

    options = {"adjust_lr": adjust, "nesterov": nesterov, "adamw_lr_share": 0.25, "eps": 1e-6}
    assert_same_training(trainhost, FORM, table("muon", lr=0.004, **options), optimizers)


def test_lr_scale_is_a_parameter_group_with_its_own_rate(trainhost):
    def optimizers(weights):
        def scale(name):
            return 0 if "layers.1.mlp." in name else 0.5 if ".mlp." in name else 1

        groups = [
            {"params": [w], "lr": 1e-3 * (10 if ".tokens." in name else scale(name))}
            | {"weight_decay": 0.1 if w.dim() > 1 else 0}
            for name, w in weights.items()
        ]
        return [torch.optim.AdamW(groups, eps=1e-6)]

    scales = {"decoder.layers.1.mlp": 0, "*.tokens.*": 10, "*.mlp.*": 0.5}
    options = table("adamw", lr=1e-3, eps=1e-6, weight_decay=0.1, lr_scale=scales)
    assert_same_training(trainhost, FORM, options, optimizers)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (table("adamw", betas=[0.9]), ["betas", "two numbers"]),
        (table("sgd", nesterov=True), ["nesterov", "momentum"]),
        (table("sgd", lr_scale={"*.token.*": 2}), ["lr_scale", "*.token.*", "matches no"]),
        (table("sgd", lr_scale={"*": -1}), ["lr_scale", "-1", "a number from 0"]),
        (table("sgd", lr_scale={"decoder": {"tokens": 2}}), ["lr_scale", "a number from 0"]),
    ],
)
def test_options_that_make_no_sense_are_refused(trainhost, changes, words):
    run = probe(trainhost, *FORM[:2], changes, code=2)
    assert all(word in run.stderr for word in words)
