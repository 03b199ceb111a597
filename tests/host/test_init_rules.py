"""model.init_rules and model.zero_init_outputs set how new parameters are drawn."""

import numpy as np
import pytest
import tiny

WIDE = {"model.width": 64, "train.steps": 0}


def test_the_longest_rule_draws_a_parameter(trainhost):
    rules = {
        "*.mlp.*": {"constant": -0.5},
        "*.mlp.up.weight": {"normal": 2, "fan": "in"},
        "*.mlp.down.weight": {"normal": 2, "fan": "out"},
        "*.qkv.weight": {"uniform": 3, "fan": "mean"},
        "*.tokens.*": {"normal": 1},
    }
    plain = trainhost.train(tiny.CONFIG, WIDE, name="plain").weights()
    weights = trainhost.train(tiny.CONFIG, WIDE | {"model.init_rules": rules}).weights()
    layer = "decoder.layers.1."
    assert (weights[layer + "mlp.up.bias"] == -0.5).all()
    assert weights[layer + "mlp.up.weight"].std() == pytest.approx(2 / 8, rel=0.03)
    assert weights[layer + "mlp.down.weight"].std() == pytest.approx(2 / 8, rel=0.03)
    bound = np.abs(weights[layer + "attention.qkv.weight"]).max()
    assert bound == pytest.approx(3 / 128**0.5, rel=0.001)
    assert weights["decoder.tokens.weight"].std() == pytest.approx(1, rel=0.03)
    assert (weights[layer + "attention.out.weight"] == plain[layer + "attention.out.weight"]).all()


def test_a_bias_has_its_matrix_s_fans_and_a_gain_has_none(trainhost):
    rule = {"uniform": 1, "fan": "in"}
    weights = trainhost.train(tiny.CONFIG, WIDE | {"model.init_rules": {"*.mlp.*": rule}}).weights()
    bound = np.abs(weights["decoder.layers.1.mlp.up.bias"]).max()
    assert bound == pytest.approx(1 / 8, rel=0.05)
    message = trainhost.refuses(tiny.CONFIG, {"model.init_rules": {"*norm.weight": rule}})
    assert "norm.weight" in message and "no inputs to count" in message


def test_a_warm_start_keeps_what_it_has_whatever_the_rules(trainhost):
    first = trainhost.train(tiny.CONFIG, name="first")
    changes = {"model.init": first.path, "model.layers": 3, "train.steps": 0}
    weights = trainhost.train(tiny.CONFIG, changes | {"model.init_rules": {"*": {"constant": 2}}})
    for name, value in weights.weights().items():
        assert (value == (2 if ".layers.2." in name else first.weights()[name])).all(), name


def test_adapters_start_as_no_change_whatever_the_rules(trainhost):
    first = trainhost.train(tiny.CONFIG, name="first")
    changes = {"model.init": first.path, "model.lora_rank": 2}
    run = trainhost.train(tiny.CONFIG, changes | {"model.init_rules": {"*.mlp.*": {"normal": 1}}})
    assert run.series("valid/clm/loss")[0] == pytest.approx(first.series("valid/clm/loss")[10])


@pytest.mark.parametrize("preset", ["gpt2", "neox"])
def test_new_layers_with_zero_outputs_and_shortcuts_change_nothing_at_first(trainhost, preset):
    base = {"model.preset": preset}
    first = trainhost.train(tiny.CONFIG, base, name="first")
    grown = {"model.layers": 3, "model.zero_init_outputs": True, "model.embedding_shortcuts": True}
    run = trainhost.train(tiny.CONFIG, base | grown | {"model.init": first.path})
    assert run.series("valid/clm/loss")[0] == pytest.approx(first.series("valid/clm/loss")[10])
    for name in ("attention.out", "mlp.down", "shortcut"):
        assert np.abs(run.weights()[f"decoder.layers.2.{name}.weight"]).max() > 0


@pytest.mark.parametrize(
    "rule",
    [0, {}, {"normal": -1}, {"normal": 1, "uniform": 1}, {"normal": 1, "fan": "up"}, {"std": 1}],
    ids=str,
)
def test_a_rule_that_is_unclear_is_refused(trainhost, rule):
    message = trainhost.refuses(tiny.CONFIG, {"model.init_rules": {"*.out.weight": rule}})
    assert "init_rules" in message and "*.out.weight" in message and "{constant = 0}" in message
