"""Each family and its variants, from small random models of transformers'."""

import io
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import sentencepiece
import tiny
import tokenizers
import torch
import transformers
from huggingface import pretrained
from huggingface.pretrained import TEXTS, experiment, translation_loss
from huggingface.random_models import PAIRED, SINGLE
from safetensors.numpy import load_file

from plugins.tasks import toys

SHAPE = SINGLE | {"bos_token_id": 0, "eos_token_id": 0}
MARIAN = PAIRED | {"activation_function": "swish", "scale_embedding": True, "eos_token_id": 0}


def byte_level_tokenizer():
    made = tokenizers.ByteLevelBPETokenizer()
    made.train_from_iterator(TEXTS, 300, 1, show_progress=False, special_tokens=["<|end|>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=made._tokenizer, eos_token="<|end|>"
    )


def marian_tokenizer(folder):
    pieces = {}
    for side, size in (("source", 40), ("target", 50)):
        proto = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TEXTS),
            model_writer=proto,
            vocab_size=size,
            model_type="bpe",
            minloglevel=2,
        )
        (folder / f"{side}.spm").write_bytes(proto.getvalue())
        model = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
        pieces |= dict.fromkeys(map(model.id_to_piece, range(3, size)))
    vocabulary = {piece: i for i, piece in enumerate(["</s>", "<unk>", *pieces, "<pad>"])}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    return transformers.MarianTokenizer(
        *(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json"))
    )


def save_random(trainhost, kind, dtype=torch.float32, shard="1GB", padding=0, **options):
    folder = trainhost.path / "random"
    folder.mkdir()
    if kind == "marian":
        tokenizer = marian_tokenizer(folder)
        options = (
            MARIAN
            | dict.fromkeys(("pad_token_id", "decoder_start_token_id"), tokenizer.pad_token_id)
            | options
        )
    else:
        tokenizer, options = byte_level_tokenizer(), SHAPE | options
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer) + padding, **options)
    torch.manual_seed(1)
    model = pretrained.CLASSES["translation" if kind == "marian" else "clm"].from_config(config)
    # Biases of 0 and gains of 1 would hide mistakes.
    for name, value in model.state_dict().items():
        if "embed_positions" not in name:
            value += 0.15 * torch.randn_like(value)
    if kind == "marian":  # Or it would only repeat the token that it starts from.
        model.final_logits_bias[0, [tokenizer.pad_token_id, tokenizer.unk_token_id]] = -20
    if padding:
        model.get_output_embeddings().weight.data[-padding:] = 0
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "kind, options",
    [
        ("gpt2", {"activation_function": "relu", "n_inner": 40, "tie_word_embeddings": False}),
        ("gpt_neox", {"rotary_pct": 0.5, "padding": 5, "dtype": torch.float16}),
        ("gpt_neox", {"use_parallel_residual": False, "rotary_emb_base": 500}),
        ("llama", {"num_key_value_heads": 2, "dtype": torch.bfloat16, "shard": "20KB"}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "rope_theta": 500.0}),
        ("marian", {}),
    ],
)
def test_in_and_out(trainhost, kind, options):
    task = "translation" if kind == "marian" else "clm"
    folder = save_random(trainhost, kind, **options)
    assert ("shard" in options) == (folder / "model.safetensors.index.json").exists()
    run, model = pretrained.assert_round_trip(trainhost, folder, task)
    if kind == "marian":
        tokenizer = transformers.AutoTokenizer.from_pretrained(trainhost.path / "out")
        assert translation_loss(tokenizer, model) == pytest.approx(
            run.last("valid/translation/loss"), abs=1e-4
        )


def test_missing_weights_and_changed_options_are_told(trainhost):
    config = experiment(trainhost, save_random(trainhost, "llama"), "clm")
    told = trainhost.train(config, {"model.layers": 3, "model.lora_rank": 2}).stderr
    assert "changed: model.layers from 2 to 3" in told
    assert "left new: decoder.layers.0.attention.qkv.query.lora_a" in told and "warning" not in told
    frozen = {"model.layers": 3, "model.freeze": "decoder.layers"}
    told = trainhost.train(config, frozen, name="frozen").stderr
    assert "so they are never trained: decoder.layers.2." in told


def test_adapters_alone_are_trained_and_export_merges_them(trainhost):
    folder = save_random(trainhost, "llama", num_key_value_heads=2)
    lora = {
        "model.lora_rank": 2,
        "model.lora_alpha": 8,
        "model.lora_targets": ["attention"],
        "optimizer.lr": 0.3,
    }
    run, _ = pretrained.assert_round_trip(trainhost, folder, "clm", lora)
    before, after = (
        load_file(each / "model.safetensors") for each in (folder, trainhost.path / "out")
    )
    assert before.keys() == after.keys()
    for name, value in before.items():
        change = after[name] - value
        assert (
            np.linalg.matrix_rank(change, 1e-5) == 2 if "self_attn" in name else not change.any()
        ), name
    assert f"({2 * 2 * (3 * 32 + 64 + 32 + 32):,} trainable)" in run.stderr


@pytest.mark.parametrize(
    "task, model, tokenizer",
    [
        ("clm", {"plugin": "gpt", "bias": False}, {"plugin": "char"}),
        ("clm", {"plugin": "gpt", "preset": "llama"}, {"plugin": "byte"}),
        ("clm", {"plugin": "gpt", "preset": "neox", "rotary_share": 0.75}, {"plugin": "byte"}),
        ("mlm", {"plugin": "bert", "preset": "bert", "tied": False}, {"plugin": "byte"}),
        (
            "mlm",
            {"plugin": "bert", "preset": "bert"},
            {"plugin": "sentencepiece", "vocab_size": 300},
        ),
        (
            "translation",
            {"plugin": "transformer", "preset": "marian"},
            {"plugin": "sentencepiece", "vocab_size": 300},
        ),
    ],
)
def test_a_model_trained_from_nothing_goes_out(trainhost, task, model, tokenizer):
    config = experiment(
        trainhost, "", task, model=model | {"layers": 1, "width": 16}, tokenizer=tokenizer
    )
    run = trainhost.train(config, {"train.precision": "fp32"})
    trainhost("export", run, "out")
    out = trainhost.path / "out"
    theirs, exported = transformers.AutoTokenizer.from_pretrained(out), pretrained.load(task, out)
    ours = trainhost("tokenize", run, stdin=toys.lines(TEXTS)).stdout.splitlines()
    assert theirs(TEXTS, add_special_tokens=False).input_ids == list(map(json.loads, ours))
    pretrained.assert_same_logits(trainhost, run, task, theirs, exported)
    if task == "translation":
        assert translation_loss(theirs, exported) == pytest.approx(
            run.last("valid/translation/loss"), abs=1e-4
        )


def test_export_averages_checkpoints_in_fp32_and_overwrites_nothing(trainhost):
    tiny.write_corpus(trainhost)
    run = trainhost.train(
        tiny.CONFIG, {"checkpoint.every": 2, "checkpoint.keep": 4, "train.precision": "bf16"}
    )
    trainhost("export", run, "out", "--average", 3, "--checkpoint", 8)
    mean = np.mean([run.weights(step)["decoder.tokens.weight"] for step in (4, 6, 8)], axis=0)
    np.testing.assert_allclose(
        load_file(trainhost.path / "out/model.safetensors")["transformer.wte.weight"],
        mean,
        atol=1e-7,
    )
    assert "exists already" in trainhost("export", run, "out", code=2).stderr
    assert "4, 6, 8, 10" in trainhost("export", run, "other", "--average", 5, code=2).stderr


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"model.positions": "none"}, 'GPT2LMHeadModel needs positions = "learned"'),
        ({"model.embedding_shortcuts": True}, "embedding_shortcuts"),
    ],
    ids=["positions", "shortcuts"],
)
def test_an_architecture_that_transformers_lacks_is_refused(trainhost, changes, cause):
    tiny.write_corpus(trainhost)
    run = trainhost.train(tiny.CONFIG, changes)
    assert cause in trainhost("export", run, "out", code=2).stderr
    assert not list(trainhost.path.glob("*out*"))


def test_what_is_not_implemented_is_refused_by_name(trainhost):
    folder = save_random(trainhost, "llama")
    original = json.loads((folder / "config.json").read_text())
    (folder / "model.safetensors").unlink()  # As on the Hub, before the weights are downloaded.
    for key, value in [
        ("rope_scaling", {"type": "proportional", "factor": 2.0}),
        ("rope_parameters", {"rope_type": "axial"}),
        ("hidden_act", "gelu"),
        ("quantization_config", {"bits": 4}),
        ("model_type", "mamba"),
        ("is_causal", False),
        ("sliding_window", 8),
        ("layer_types", ["full_attention", "sliding_attention"]),
        ("per_layer_config", {"1": {"rms_norm_eps": 1.0}}),
        ("transformers_weights", "other.safetensors"),
        ("rope_parameters", {"full_attention": {"rope_theta": 5.0}}),
    ]:
        (folder / "config.json").write_text(json.dumps(original | {key: value}))
        assert key in trainhost.refuses(experiment(trainhost, folder, "clm"))
    scaling = {"rope_scaling": {"rope_type": "llama3", "factor": 8.0}}
    (folder / "config.json").write_text(json.dumps(original | scaling))
    assert "low_freq_factor" in trainhost.refuses(experiment(trainhost, folder, "clm"))
    odd = {"model_type": "gpt_neox", "rope_parameters": {"partial_rotary_factor": 0.4}}
    (folder / "config.json").write_text(json.dumps(original | odd | {"attention_bias": True}))
    assert "rotary_pct = 0.4" in trainhost.refuses(experiment(trainhost, folder, "clm"))


def test_pickled_weights_are_refused_with_a_command_that_converts_them(trainhost):
    folder = save_random(trainhost, "gpt2")
    torch.save(pretrained.load("clm", folder).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    message = trainhost.refuses(experiment(trainhost, folder, "clm"))
    words = shlex.split(re.search(r"python -c .*", message)[0])
    subprocess.run([sys.executable, *words[1:]], cwd=trainhost.path, check=True)
    assert "loaded: 28 tensors" in trainhost.train(experiment(trainhost, "converted", "clm")).stderr


def test_a_resume_and_any_mesh_need_the_folder_only_once(trainhost):
    folder = save_random(trainhost, "gpt_neox")
    config = experiment(trainhost, folder, "clm")
    whole = trainhost.train(config, name="whole")
    mesh = {"parallel.tensor": 2, "parallel.zero": 3}
    trainhost.train(config, mesh, "--nproc", 4, "--stop-after", 1)
    folder.rename(trainhost.path / "gone")
    assert tiny.largest_difference(trainhost.train(config).weights(), whole.weights()) < 1e-5


def test_another_tokenizer_must_be_mapped(trainhost):
    config = experiment(
        trainhost, save_random(trainhost, "gpt2"), "clm", tokenizer={"plugin": "char"}
    )
    assert "has other tokens" in trainhost.refuses(config)
