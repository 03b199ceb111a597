"""Tensor parallelism gives the results of one process."""

import re

import pytest
from harness import ROOT
from plugins.models.dividing import APART, DROPOUT, assert_same_language_model, assert_same_probe
from plugins.models.forms import CAPPED, CAUSAL, FORMS, T5
from plugins.models.probing import pairs, probe
from tiny import compile_plugin


@pytest.mark.parametrize("form", ["gpt2", "neox", "bert-xlm", "transformer"])
def test_two_ranks(trainhost, form):
    assert_same_probe(trainhost, *FORMS[form][:2], tensor=2)


def test_windows_soft_caps_and_norms_of_queries_and_keys(trainhost):
    assert_same_probe(trainhost, CAPPED, CAUSAL, tensor=2)


def test_a_position_bias_that_all_layers_share_with_a_pipeline_and_zero(trainhost):
    assert_same_probe(trainhost, T5, pairs(), {"parallel.zero": 3}, tensor=2, pipeline=2)


def test_three_ranks_with_uneven_parts_and_fewer_tokens_than_ranks(trainhost):
    model, examples, _ = FORMS["llama"]
    grouped = model | {"width": 36, "heads": 6, "kv_heads": 3}
    assert_same_probe(trainhost, grouped, examples[:2], APART, tensor=3)


def test_dropout_has_the_same_masks(trainhost):
    model, examples, _ = FORMS["xlm"]
    assert_same_probe(trainhost, model | DROPOUT, examples, tensor=2)


def test_a_task_with_its_own_loss_and_a_head_of_several_chunks(trainhost):
    focal = compile_plugin(ROOT / "plugin_api/examples/focal_loss.c", trainhost.path / "focal.so")
    changes = {"task.clm.plugin": focal, "task.clm.batch_size": 20, "model.head_bias": True}
    assert_same_language_model(trainhost, changes, tensor=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heads": 1}, r"model\.heads.*multiple of the 2 ranks"),
        ({"kv_heads": 1}, r"model\.kv_heads.*multiple of the 2 ranks"),
    ],
)
def test_heads_that_do_not_divide_are_refused(trainhost, options, message):
    model, examples, _ = FORMS["gpt"]
    run = probe(trainhost, model | options, examples, {"parallel.tensor": 2}, code=2, ranks=2)
    assert re.search(message, run.stderr)
