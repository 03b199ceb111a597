"""Ways of storing one model that transformers reads."""

import json

import pytest
import torch
import transformers
from huggingface import pretrained
from huggingface.chats import write_model
from huggingface.pretrained import experiment
from huggingface.test_families import SHAPE, save_random
from safetensors.torch import load_file, save_file
from tiny import assert_bit_equal


def assert_same_model(trainhost, folder, task):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = pretrained.load(task, str(folder))
    config = experiment(trainhost, folder, task)
    pretrained.assert_same_logits(trainhost, config, task, tokenizer, model)


def store(folder, weights):
    copies = {name: value.clone() for name, value in weights.items()}
    save_file(copies, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize(
    "kind, table, head",
    [
        ("gpt2", "transformer.wte.weight", "lm_head.weight"),
        ("llama", "model.embed_tokens.weight", "lm_head.weight"),
        ("gpt_neox", "gpt_neox.embed_in.weight", "embed_out.weight"),
    ],
)
def test_a_tied_head_may_be_stored_alone_or_with_values_of_its_own(trainhost, kind, table, head):
    folder = save_random(trainhost, kind, tie_word_embeddings=True)
    weights = load_file(folder / "model.safetensors")
    values = weights.pop(table)
    for stored in ({head: values}, {table: values, head: values.flip(0)}):
        store(folder, weights | stored)
        assert_same_model(trainhost, folder, "clm")
    store(folder, weights | {table: values, head: values})
    assert "tied = true" in trainhost("check", experiment(trainhost, folder, "clm")).stdout


def test_bert_s_head_may_be_stored_under_its_decoder_s_names(trainhost):
    folder = save_random(trainhost, "gpt2")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, mask_token="<|end|>")
    tokenizer.save_pretrained(folder)
    model = transformers.BertForMaskedLM(
        transformers.BertConfig(vocab_size=len(tokenizer), **SHAPE)
    )
    model.save_pretrained(folder)
    weights = load_file(folder / "model.safetensors")
    weights["cls.predictions.decoder.weight"] = weights.pop(
        "bert.embeddings.word_embeddings.weight"
    )
    bias = weights.pop("cls.predictions.bias")
    weights["cls.predictions.decoder.bias"] = torch.randn_like(bias)
    for stored in ({}, {"cls.predictions.bias": bias}):
        store(folder, weights | stored)
        assert_same_model(trainhost, folder, "mlm")


def test_marian_s_tables_are_read_under_any_name_and_must_be_what_the_config_says(trainhost):
    folder = save_random(trainhost, "marian")
    name = "model.encoder.embed_positions.weight"
    positions = pretrained.load("translation", str(folder)).state_dict()[name]
    weights = load_file(folder / "model.safetensors") | {name: positions.half()}
    table = weights["model.decoder.embed_tokens.weight"] = weights.pop("model.shared.weight")
    store(folder, weights | {name: positions})
    assert_same_model(trainhost, folder, "translation")

    config = experiment(trainhost, folder, "translation")
    store(folder, weights | {"lm_head.weight": table + 1})
    assert "lm_head.weight differs from the embeddings" in trainhost.refuses(config)
    store(folder, weights | {name: positions.flip(1)})
    assert f"{name} is not sinusoidal" in trainhost.refuses(config)


@pytest.mark.parametrize(
    "kind, settings",
    [
        ("gpt2", {"n_head": 1, "num_attention_heads": 4, "activation_function": "gelu_accurate"}),
        ("gpt_neox", {"rope_parameters": None, "rope_theta": 5, "partial_rotary_factor": 1}),
        ("llama", {"rope_scaling": {"rope_type": "default"}, "rope_theta": 5.0}),
    ],
)
def test_of_two_keys_for_one_setting_the_same_wins_as_in_transformers(trainhost, kind, settings):
    folder = save_random(trainhost, kind)
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    assert_same_model(trainhost, folder, "clm")


def test_a_matrix_that_lacks_a_part_is_refused(trainhost):
    folder = save_random(trainhost, "llama")
    weights = load_file(folder / "model.safetensors")
    del weights["model.layers.1.self_attn.k_proj.weight"]
    store(folder, weights)
    assert "k_proj.weight is missing" in trainhost.refuses(experiment(trainhost, folder, "clm"))


def test_another_tokenizer_cannot_stand_in_for_one_that_cannot_be_read(trainhost):
    write_model(trainhost, None)
    trainhost.write("base/tokenizer_config.json", '{"tokenizer_class": "UnknownTokenizer"}')
    config = experiment(trainhost, trainhost.path / "base", "clm")
    message = trainhost.refuses(config, {"tokenizer.plugin": "byte"})
    assert "their tokens cannot be matched" in message and "UnknownTokenizer" in message
    own = {"tokenizer.plugin": "huggingface", "tokenizer.file": "base/tokenizer.json"}
    assert trainhost.train(config, own).status == "done"


@pytest.mark.parametrize("more", [{}, {"train.average": 0.5, "health.sanity_checks": True}])
def test_frozen_weights_that_stay_in_bf16_train_as_they_do_in_fp32(trainhost, more):
    config = experiment(trainhost, save_random(trainhost, "llama", torch.bfloat16), "clm")
    changes = more | {"model.lora_rank": 2, "optimizer.lr": 0.5, "train.steps": 4}
    # A rule of any kind has the host bind each weight in the dtype of the computation.
    wide = trainhost.train(config, changes | {"train.precision_rules": {"*": "fp32"}}, name="wide")
    trainhost.train(config, changes, "--stop-after", 2)
    narrow = trainhost.train(config, changes)
    assert_bit_equal(narrow.weights(), wide.weights())
    assert narrow.series("valid/clm/loss") == wide.series("valid/clm/loss")
