"""An adapted model computes what its merged weights would, alone and on many ranks."""

import pytest
import tiny
import torch
import torch.nn.functional as F
from plugins.models.forms import FORMS
from plugins.models.probing import assert_close, labelled_logits, probe, tensors

from plugins.models import dividing

LORA = {"lora_rank": 3, "lora_alpha": 6}
# Of each projection in a fused layer, with the forms' sizes.
ROWS = {"llama": {"qkv": {"query": 32, "key": 16, "value": 16}, "up": {"gate": 56, "value": 56}}}
ROWS["transformer"] = {
    "qkv": {"query": 32, "key": 32, "value": 32},
    "key_value": {"key": 32, "value": 32},
}


def merged(weights, rows):
    def change(adapter, count):
        if f"{adapter}.lora_a" not in weights:
            return torch.zeros(count, 1)
        return 2 * weights[f"{adapter}.lora_b"] @ weights[f"{adapter}.lora_a"]

    result = {name: value for name, value in weights.items() if "lora" not in name}
    for name, value in result.items():
        linear, leaf = name.rsplit(".", 1)
        if leaf == "weight" and value.dim() == 2:
            parts = rows.get(linear.split(".")[-1], {})
            changes = [
                change(f"{linear}.{part}", n).expand(n, value.size(1)) for part, n in parts.items()
            ]
            result[name] = value + change(linear, len(value)) + (torch.cat(changes) if parts else 0)
    return result


@pytest.mark.parametrize(
    "form, options, count",
    [
        pytest.param("llama", {}, 2 * 7, id="llama"),
        pytest.param("llama", {"lora_fused": True}, 2 * 4, id="fused"),
        pytest.param("llama", {"lora_targets": ["k_proj", "layers.1.mlp.up_proj"]}, 3, id="some"),
        pytest.param(
            "transformer", {"lora_targets": "all-linear"}, 2 * 6 + 2 * 10, id="transformer"
        ),
    ],
)
def test_logits_and_gradients_are_those_of_the_merged_weights(trainhost, form, options, count):
    model, examples, reference = FORMS[form]
    run = probe(trainhost, model | LORA | options, examples)
    weights = tensors(run, 1)
    assert sum(name.endswith("lora_a") for name in weights) == count
    logits, labels = labelled_logits(reference, merged(weights, ROWS[form]), examples)
    F.cross_entropy(logits, labels).backward()
    assert_close(run.report["logits"], logits, "logits")
    for name, revealed in run.weights(2).items():
        assert_close(revealed, weights[name].grad if "lora" in name else weights[name], name)


def test_adapters_and_their_dropout_are_divided_with_their_matrices(trainhost):
    model, examples, _ = FORMS["transformer"]
    options = {"dropout": 0.1, "lora_dropout": 0.2, "lora_targets": ["q_proj", "v_proj", "mlp"]}
    # At ReLU's kink, a difference of rounding becomes one of the gradient.
    options["activation"] = "gelu"
    dividing.assert_same_probe(trainhost, model | LORA | options, examples, tensor=2)


def test_dropout_acts_only_in_training_and_resumes_exactly(trainhost):
    tiny.write_corpus(trainhost)
    changes = {"model.lora_rank": 2, "model.lora_dropout": 0.5}
    whole = trainhost.train(tiny.CONFIG, changes, name="whole")
    trainhost.train(tiny.CONFIG, changes, "--stop-after", 4)
    tiny.assert_bit_equal(trainhost.train(tiny.CONFIG, changes).weights(), whole.weights())

    again = {"model.init": whole.path, "train.steps": 1}
    kept, dropped = (
        trainhost.train(tiny.CONFIG, again | {"model.lora_dropout": rate}, name=f"at{rate}")
        for rate in (0, 0.5)
    )
    assert kept.series("valid/clm/loss")[0] == dropped.series("valid/clm/loss")[0]
    assert kept.last("train/loss") != dropped.last("train/loss")


def test_a_target_that_selects_nothing_is_refused(trainhost):
    tiny.write_corpus(trainhost)
    for target, fused in [("qproj", False), ("lm_head", False), ("q_proj", True)]:
        changes = {
            "model.lora_rank": 2,
            "model.lora_targets": ["mlp", target],
            "model.lora_fused": fused,
        }
        assert f"lora_targets has '{target}'" in trainhost.refuses(tiny.CONFIG, changes)


def test_bert_s_head_is_not(trainhost):
    model, examples, _ = FORMS["bert"]
    dividing.assert_same_probe(
        trainhost, model | {"preset": "bert"}, examples, tensor=2, pipeline=2
    )
