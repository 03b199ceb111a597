"""What holds for the models whatever their weights."""

import math
import re

import numpy as np
import pytest
from plugins.models.forms import FORMS
from plugins.models.probing import pairs, probe, sequence, singles

GPT = FORMS["gpt"][0]
TRANSFORMER = FORMS["transformer"][0]
NOISY = {"dropout": 0.2, "attention_dropout": 0.2, "layers": 4, "layer_drop": 0.3}
INITIAL = {"train.steps": 0}


@pytest.mark.parametrize("form", ["gpt", "bert"])
def test_editing_one_packed_document_leaves_the_other_alone(trainhost, form):
    def log_probs(seed):
        examples = [[sequence(10, key, causal=form == "gpt")] for key in (seed, 0, seed)]
        report = probe(trainhost, FORMS[form][0], examples, name=f"seed{seed}").report
        return np.split(np.array(report["log_probs"]), 3)

    before, after = log_probs(1), log_probs(2)
    assert (before[0] != after[0]).all()
    assert (before[1] == after[1]).all()


def test_noise_depends_on_neither_micro_batches_nor_threads(trainhost):
    def gradients(name, model, changes=None):
        return probe(trainhost, TRANSFORMER | model, pairs(), changes, name=name).weights(2)

    whole = gradients("whole", NOISY)
    cut = gradients("cut", NOISY, {"train.micro_batch_tokens": 1})
    alone = gradients("alone", NOISY, {"run.threads": 1})
    for name, gradient in whole.items():
        np.testing.assert_allclose(cut[name], gradient, rtol=0, atol=1e-5, err_msg=name)
        np.testing.assert_array_equal(alone[name], gradient, err_msg=name)
    for option in ("dropout", "attention_dropout", "layer_drop"):
        without = gradients(option, NOISY | {option: 0})
        assert not np.allclose(without["encoder.tokens.weight"], whole["encoder.tokens.weight"])


def test_layer_drop_leaves_min_layers_and_varies_them(trainhost):
    model = GPT | {"layers": 6, "layer_drop": 0.999, "min_layers": 2}
    run = probe(trainhost, model, singles(True), {"optimizer.plugin": "sgd", "train.steps": 8})

    def layers_trained(step):
        before, after = run.weights(step - 1), run.weights(step)
        changed = (name for name in after if (before[name] != after[name]).any())
        return frozenset(name.split(".")[2] for name in changed if ".layers." in name)

    chosen = [layers_trained(step) for step in range(2, 9)]
    assert {len(layers) for layers in chosen} == {2}
    assert len(set(chosen)) > 2


LAYERS, WIDTH, FFN = 2, 128, 256


@pytest.mark.parametrize(
    ("options", "tokens", "up", "attention_out", "down"),
    [
        ({}, 0.02, 0.02, 0.01, 0.01),
        ({"init_std": 0.1}, 0.1, 0.1, 0.05, 0.05),
        ({"preset": "neox"}, *[(0.4 / WIDTH) ** 0.5] * 2, WIDTH**-0.5 / 2, (0.4 / WIDTH) ** 0.5),
        ({"preset": "llama"}, *[(0.4 / WIDTH) ** 0.5] * 2, *[WIDTH**-0.5 / LAYERS] * 2),
        ({"init_scheme": "xavier"}, *[(2 / (WIDTH + n)) ** 0.5 for n in (257, FFN, WIDTH, FFN)]),
        ({"init_scheme": "fan_in"}, WIDTH**-0.5, *[(3 * n) ** -0.5 for n in (WIDTH, WIDTH, FFN)]),
    ],
    ids=["gpt2", "init_std", "neox", "llama", "xavier", "fan_in"],
)
def test_initial_spread(trainhost, options, tokens, up, attention_out, down):
    model = GPT | {"layers": LAYERS, "width": WIDTH, "ffn": FFN} | options
    weights = probe(trainhost, model, singles(True), INITIAL).weights(0)
    expected = {
        "tokens": tokens,
        "layers.1.mlp.up": up,
        "layers.1.attention.out": attention_out,
        "layers.1.mlp.down": down,
    }
    for name, spread in expected.items():
        assert weights[f"decoder.{name}.weight"].std() == pytest.approx(spread, rel=0.03), name
    is_uniform = abs(weights["decoder.layers.1.mlp.up.weight"]).max() < 1.001 * math.sqrt(3) * up
    assert is_uniform == ("init_scheme" in options)
    assert (weights["decoder.final_norm.weight"] == 1).all()


@pytest.mark.parametrize(
    ("preset", "vocabulary", "published"),
    [
        ("gpt2", 50257, 124_439_808),
        ("pythia-14m", 50304, 14_067_712),
        ("pythia-70m", 50304, 70_426_624),
        ("tiny_LLaMA_1b", 32000, 1_100_048_384),
    ],
)
def test_presets_have_their_published_sizes(trainhost, preset, vocabulary, published):
    trainhost.write("a.bin", bytes(8192))
    config = f"""
        data.ids = {{ plugin = "tokens", train = "a.bin", vocab_size = {vocabulary}, eos_id = 0 }}
        model = {{ plugin = "gpt", preset = "{preset}" }}
        task.clm = {{ data = "ids", batch_size = 1 }}
        train.steps = 1
    """
    printed = trainhost("check", trainhost.write("preset.toml", config)).stdout
    assert re.search(rf"parameters\D*{published}\b", printed.replace(",", ""))


def test_an_encoder_starts_both_sides_and_a_decoder_starts_separate_ones(trainhost):
    bert = probe(trainhost, *FORMS["bert-xlm"][:2], name="bert")

    def start(source, name, **options):
        model = {"plugin": "transformer", "init": source.path, "shared_embeddings": False}
        return probe(trainhost, model | options, pairs(), INITIAL, name=name)

    both = start(bert, "both")
    for name, value in bert.weights().items():
        for side in ("encoder", "decoder"):
            np.testing.assert_array_equal(both.weights()[name.replace("encoder", side)], value)

    trained = probe(trainhost, *FORMS["xlm"][:2], name="trained")
    separate = start(trained, "separate", separate_decoders=True, shared_decoder_layers=1).weights()
    for name, value in trained.weights().items():
        for language in ("de", "en"):
            own = name.replace("decoder.", f"decoders.{language}.")
            if own.startswith("decoders.en.layers.0.attention."):
                assert own not in separate
            else:
                np.testing.assert_array_equal(separate[own], value)


def test_a_frozen_parameter_stays_and_the_others_get_the_same_gradients(trainhost):
    steps = {"optimizer.plugin": "sgd", "train.steps": 1}
    start = probe(trainhost, GPT, singles(True), INITIAL, name="start").weights()
    free = probe(trainhost, GPT, singles(True), steps, name="free").weights()
    frozen = GPT | {"freeze": ["*.tokens.*", "*.layers.1.*"]}
    for name, value in probe(trainhost, frozen, singles(True), steps).weights().items():
        is_frozen = ".tokens." in name or ".layers.1." in name
        np.testing.assert_array_equal(value, (start if is_frozen else free)[name], err_msg=name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heads": 5}, "heads.*divide the width of 32"),
        ({"kv_heads": 3}, "kv_heads.*divide the 4 heads"),
        ({"positions": "rotary", "rotary_share": 0.1}, "rotary_share.*no pair"),
        ({"parallel_residual": True, "norm_position": "post"}, "parallel_residual.*pre"),
        ({"shared_decoder_layers": 1}, "shared_decoder_layers.*separate_decoders"),
    ],
)
def test_an_impossible_architecture_is_refused(trainhost, options, message):
    assert re.search(message, probe(trainhost, TRANSFORMER | options, pairs(), code=2).stderr)


def test_span_labels_are_never_ignored_in_silence(trainhost):
    model, examples, _ = FORMS["xlm"]
    unset = model | {"span_labels": 0}
    assert "span_labels must be set" in probe(trainhost, unset, examples, code=2).stderr
    probe(trainhost, unset | {"ignore_spans": True}, examples, name="ignored")
    too_few = probe(trainhost, model | {"span_labels": 2}, examples, name="few", code=2)
    assert "labels from 0 to 1, but the data has 2" in too_few.stderr
