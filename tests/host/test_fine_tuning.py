"""A warm start keeps what was learnt, and its defaults suit what is trained."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tomllib
from harness import Run, settings
from safetensors.numpy import load_file
from tiny import CONFIG, assert_bit_equal, largest_difference, sentences

WARM = """
data.lines = {plugin = "text", train = "train.txt", valid = "valid.txt"}
model.init = "runs/first"
task.clm = {data = "lines", batch_size = 4}
train = {steps = 4, log_every = 1}
"""
# The task adds the token <lang:de>, and two languages.
TRANSLATION = {
    "data.pairs": {"plugin": "parallel", "train": {"en": "short.txt", "de": "short.txt"}},
    "task.translation": {"data": "pairs", "from": "en", "to": "de", "batch_size": 2},
}
LORA = {"model.lora_rank": 2, "model.lora_alpha": 6, "optimizer.lr": 0.05}


def loss(trainhost, changes=None, config=WARM):
    printed = trainhost("eval", trainhost.write("exp.toml", config), *settings(changes)).stdout
    return json.loads(printed)["valid/clm/loss"]


def checked(trainhost, changes=None, config=WARM):
    return trainhost("check", trainhost.write("exp.toml", config), *settings(changes)).stdout


@pytest.mark.parametrize("tied", [True, False])
def test_new_rows_start_from_the_mean_and_are_the_only_ones_that_lora_trains(trainhost, tied):
    trainhost.write("short.txt", "a cat\nthe dog\n")
    first = trainhost.train(CONFIG, {"model.tied": tied, "model.head_bias": True}, name="first")
    before = first.weights()
    grown = TRANSLATION | LORA | {"model.language_embeddings": True, "model.context": 64}
    start = trainhost.train(WARM, grown | {"train.steps": 0}, name="start").weights()
    run = trainhost.train(WARM, grown)
    after = run.weights()

    by_token = [name for name, value in before.items() if len(value) == 257]
    assert len(by_token) == (2 if tied else 3)
    for name, old in before.items():
        assert np.array_equal(after[name][: len(old)], old), name
    for name in by_token:
        np.testing.assert_allclose(start[name][-1], before[name].mean(0), atol=1e-6)
        assert np.all(after[name][-1] != start[name][-1]), name
    assert not start["decoder.languages.weight"].any() and after["decoder.languages.weight"].any()
    trained = sum(value.size for name, value in after.items() if name not in before)
    trained += sum(after[name][-1].size for name in by_token)
    assert f"({trained:,} trainable)" in run.stderr

    if tied:
        trainhost.train(WARM, grown, "--stop-after", 2, name="resumed")
        assert_bit_equal(trainhost.train(WARM, grown, name="resumed").weights(), after)
    else:
        grown |= {"optimizer": {"plugin": "sgd", "lr": 0.5, "weight_decay": 0.1}}
        del grown["optimizer.lr"]
        alone = trainhost.train(WARM, grown, name="alone").weights()
        mesh = {"parallel.tensor": 2, "parallel.zero": 2}
        divided = trainhost.train(WARM, grown | mesh, "--nproc", 4, name="divided").weights()
        assert largest_difference(divided, alone) < 1e-5


def test_other_adapters_keep_what_was_learnt_and_an_average_is_of_merged_weights(trainhost):
    first = trainhost.train(CONFIG, LORA | {"checkpoint.every": 5}, name="first")
    learnt = first.last("valid/clm/loss")
    assert_bit_equal(trainhost.train(WARM, {"train.steps": 0}).weights(), first.weights())
    for key, value in [("alpha", 32), ("rank", 5), ("rank", 0), ("targets", ["mlp"])]:
        assert loss(trainhost, {f"model.lora_{key}": value}) == pytest.approx(learnt, abs=1e-5)

    trainhost("export", first, "out", "--average", 2)
    name = "decoder.layers.1.mlp.up."
    merged = [
        each[name + "weight"] + 3 * each[name + "lora_b"] @ each[name + "lora_a"]
        for each in (first.weights(5), first.weights(10))
    ]
    exported = load_file(trainhost.path / "out/model.safetensors")
    np.testing.assert_allclose(
        exported["transformer.h.1.mlp.c_fc.weight"].T, np.mean(merged, axis=0), atol=1e-6
    )


def test_data_without_a_language_keeps_the_one_that_the_model_has(trainhost):
    english = {"model.language_embeddings": True, "data.lines.lang": "en"}
    first = trainhost.train(CONFIG, english, name="first")
    assert loss(trainhost) == first.last("valid/clm/loss")

    both = {"en": "train.txt", "fr": "train.txt"}
    two = {"model.language_embeddings": True, "data.lines.train": both, "data.lines.valid": both}
    trainhost.train(CONFIG, two, name="two")
    assert "Set lang" in trainhost.refuses(WARM, {"model.init": "runs/two"})


def test_layers_that_decoders_share_survive_a_change_of_languages(trainhost):
    def changes(*languages):
        return {"data.lines": {"train": dict.fromkeys(languages, "train.txt"), "valid": 2}}

    shared = {"plugin": "transformer", "layers": 1, "heads": 2, "width": 16, "context": 64}
    shared |= {"separate_decoders": True, "shared_decoder_layers": 1}
    before = trainhost.train(
        CONFIG, changes("de", "fr") | {"model": shared}, name="first"
    ).weights()
    name = "decoders.{}.layers.0.attention.qkv.weight"
    for owner, *others in (["cs", "de", "fr"], ["fr"]):
        run = trainhost.train(WARM, changes(owner, *others) | {"train.steps": 0}, name=owner)
        assert np.array_equal(run.weights()[name.format(owner)], before[name.format("de")])


def test_the_default_rates_follow_what_is_trained(trainhost):
    scratch = CONFIG.replace("lr = 1e-2", "")
    first = trainhost.train(scratch, name="first")
    assert set(first.series("train/lr").values()) == {1e-3}
    assert "0.001, constant (defaults for training from scratch)" in first.stderr

    run = trainhost.train(WARM, {"train.steps": 20})
    expected = [1e-5, *np.linspace(2e-5, 2e-6, 19)]
    assert list(run.series("train/lr").values()) == pytest.approx(expected)
    assert "(defaults for all of a pretrained model)" in run.stderr

    for plugin, rates in {
        "muon": (2e-5, 2e-4),
        "sgd": (1e-2, 1e-1),
        "adafactor": (3e-4, 3e-2),
    }.items():
        for rank, rate in enumerate(rates):
            printed = checked(trainhost, {"optimizer.plugin": plugin, "model.lora_rank": rank})
            assert tomllib.loads(printed)["optimizer"]["lr"] == rate
    own = tomllib.loads(checked(trainhost, {"schedule.kind": "cosine"}))["schedule"]
    assert (own["warmup"], own["min_lr"]) == (0, 0)


def test_a_task_s_new_head_raises_the_default_rate(trainhost):
    tagger = """
        data.words = {plugin = "conll", train = "words.conll"}
        task.token_classification = {}
        train.steps = 1
        """
    trainhost.write("words.conll", "x\tB-a\ny\tB-b\n")
    trainhost.train(tagger, {"model": {"plugin": "bert", "layers": 1, "width": 16}}, name="first")
    for frozen, rate in (([], 1e-4), (["encoder"], 1e-3)):
        printed = checked(trainhost, {"model.init": "runs/first", "model.freeze": frozen}, tagger)
        assert tomllib.loads(printed)["optimizer"]["lr"] == pytest.approx(rate)


def test_the_default_batch_of_a_long_context_is_cut_to_fit(trainhost):
    trainhost.write("train.txt", sentences(400, seed=1))
    shape = {"model.context": 4096, "model.layers": 1, "train.steps": 0}
    trainhost.train(CONFIG, shape, name="first")
    bare = WARM.replace(", batch_size = 4", "")
    assert "# batch: 8 windows of 1,024 tokens (clm)\n" in checked(trainhost, config=bare)

    whole = trainhost.train(bare, {"train.steps": 2}, name="whole")
    assert whole.last("train/tokens") == 2 * 8 * 1024
    trainhost.train(bare, {"train.steps": 2}, "--stop-after", 1)
    assert_bit_equal(trainhost.train(bare, {"train.steps": 2}).weights(), whole.weights())

    # A token keeps 0.8 MB of activations, and a pass on a CPU may keep 2 GiB.
    wide = {"run.device": "cpu", "model.context": 4096, "model.layers": 1, "model.ffn": 100_000}
    printed = checked(trainhost, wide, CONFIG.replace("batch_size = 4", ""))
    assert "32 windows of 4,096 tokens (clm), in passes of up to 2,048 tokens" in printed

    # A batch of the user's own is divided only if it would not fit: here at 2.3 GB, and at 9 TB.
    def is_divided(batch_size):
        changes = wide | {"model.ffn": 70_000, "task.clm.batch_size": batch_size}
        return "micro_batch_tokens" in tomllib.loads(checked(trainhost, changes, CONFIG))["train"]

    assert not is_divided(1) and is_divided(4000)


def test_a_stored_warm_start_keeps_the_defaults_that_it_had(trainhost):
    """`stopped` and `whole` are runs of exp.toml with ABI 1.0, the first with `--stop-after 1`."""
    folder = shutil.copytree(Path(__file__).parent / "stored_warm_start", trainhost.path / "copy")
    trainhost.train(folder / "exp.toml", {"run.dir": folder / "stopped"})
    resumed, whole = Run(folder / "stopped"), Run(folder / "whole")
    for name in ("train/lr", "train/tokens"):
        assert resumed.series(name) == whole.series(name)
    assert largest_difference(resumed.weights(), whole.weights()) < 1e-5


def test_a_run_that_is_made_longer_never_goes_on_at_a_rate_of_zero(trainhost):
    trainhost.train(CONFIG, {"schedule.kind": "linear"})
    run = trainhost.train(CONFIG, {"schedule.kind": "linear", "train.steps": 20})
    assert run.series("train/lr")[15] == pytest.approx(1e-2 / 4)
    assert "changed schedule.decay_steps: 10 -> 20" in run.stderr


def test_a_longer_warm_start_stretches_its_default_decay(trainhost):
    trainhost.train(CONFIG, name="first")
    floor = trainhost.train(WARM).last("train/lr")
    rates = trainhost.train(WARM, {"train.steps": 8}).series("train/lr")
    assert rates[5] > rates[7] > rates[8] == pytest.approx(floor)


def test_another_config_that_leaves_the_rate_unset_does_not_take_a_warm_start_over(trainhost):
    trainhost.train(CONFIG, name="first")
    trainhost.train(WARM + "optimizer.lr = 0.01", {}, "--stop-after", 2)
    other = trainhost.write("other.toml", WARM)
    assert "holds the run of" in trainhost.train(other, code=2).stderr
