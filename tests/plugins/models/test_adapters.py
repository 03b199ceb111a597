"""An adapted model computes what its merged weights would, alone and on many ranks."""

import pytest
import torch.nn.functional as F
from plugins.models.forms import FORMS
from plugins.models.probing import assert_close, labelled_logits, probe, tensors

from plugins.models import dividing

LORA = {"lora_rank": 3, "lora_alpha": 6}


@pytest.mark.parametrize("form", ["llama", "transformer"])
def test_logits_and_gradients_are_those_of_the_merged_weights(trainhost, form):
    model, examples, reference = FORMS[form]
    run = probe(trainhost, model | LORA, examples)
    weights = tensors(run, 1)
    merged = {name: value for name, value in weights.items() if "lora" not in name}
    for name in [name.removesuffix("lora_a") for name in weights if name.endswith("lora_a")]:
        merged[f"{name}weight"] = (
            merged[f"{name}weight"] + 2 * weights[f"{name}lora_b"] @ weights[f"{name}lora_a"]
        )
    logits, labels = labelled_logits(reference, merged, examples)
    F.cross_entropy(logits, labels).backward()
    assert_close(run.report["logits"], logits, "logits")
    for name, revealed in run.weights(2).items():
        assert_close(revealed, weights[name].grad if "lora" in name else weights[name], name)


def test_adapters_are_divided_with_their_matrices(trainhost):
    model, examples, _ = FORMS["transformer"]
    dividing.assert_same_probe(trainhost, model | LORA | {"dropout": 0.1}, examples, tensor=2)


def test_bert_s_head_is_not(trainhost):
    model, examples, _ = FORMS["bert"]
    dividing.assert_same_probe(
        trainhost, model | {"preset": "bert"}, examples, tensor=2, pipeline=2
    )
