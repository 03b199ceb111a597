"""A GGUF export gives our token ids and our greedy text in llama.cpp's own programs."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from harness import unavailable
from huggingface.pretrained import TEXTS, experiment, load
from huggingface.random_models import SINGLE, save_model
from plugins.tokenizers.pretrained import HARD_TEXTS, sentencepiece_model
from tokenizers import Regex, pre_tokenizers

WINDOW = {
    "sliding_window": 8,
    "head_dim": 16,
    "query_pre_attn_scalar": 24,
    "num_key_value_heads": 2,
}
ORIGINAL = {"original_max_position_embeddings": 24}
LLAMA3 = {"rope_type": "llama3", "factor": 4.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONGROPE = {"rope_type": "longrope", "long_factor": [2.0, 3, 4, 5], "short_factor": [2.0, 3, 4, 5]}
FAMILIES = {
    "gpt2": ("gpt2", {}),
    "neox": ("gpt_neox", {"rotary_pct": 0.5, "hidden_act": "gelu_new"}),
    "llama": ("llama", {"num_key_value_heads": 2, "attention_bias": True, "mlp_bias": True}),
    "llama3": ("llama", {"rope_scaling": LLAMA3 | ORIGINAL, "tie_word_embeddings": True}),
    "mistral": (
        "mistral",
        {
            "num_key_value_heads": 1,
            "head_dim": 16,
            "rope_scaling": {"rope_type": "linear", "factor": 2.0},
        },
    ),
    "qwen2": (
        "qwen2",
        {"num_key_value_heads": 2, "rope_scaling": {"rope_type": "yarn", "factor": 4.0} | ORIGINAL},
    ),
    "qwen3": ("qwen3", {"num_key_value_heads": 2, "head_dim": 16}),
    "gemma2": ("gemma2", WINDOW | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0}),
    "gemma3": ("gemma3_text", WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}),
    "phi3": ("phi3", {"pad_token_id": 0, "rope_scaling": LONGROPE} | ORIGINAL),
}


def llama_cpp(program, *arguments):
    if shutil.which(f"llama-{program}") is None:
        unavailable("needs llama.cpp's programs")
    command = [f"llama-{program}", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=600)
    assert result.returncode == 0, result.stderr.decode(errors="replace")[-3000:]
    return result


def computing(file):
    """Its KV cache has 16 bits by default."""
    exact = "--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"
    return "--model", file, "--threads", 1, "--device", "none", "--no-warmup", *exact


def their_logits(file, text):
    """After the text's last token."""
    folder = file.with_suffix(".logits")
    llama_cpp(
        "debug", *computing(file), "--prompt", text, "--save-logits", "--logits-output-dir", folder
    )
    return np.fromfile(folder / f"llamacpp-{file.stem}.bin", np.float32)


def their_ids(file, text):
    path = file.with_suffix(".txt")
    path.write_bytes(text.encode())
    return json.loads(
        llama_cpp("tokenize", "--model", file, "--file", path, "--ids", "--no-escape").stdout
    )


@torch.no_grad()
def reference_logits(folder, text):
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids
    return load("clm", folder)(ids).logits[0, -1].numpy()


def exported(trainhost, folder, *flags, name="out"):
    trainhost("export", experiment(trainhost, folder, "clm"), f"{name}.gguf", *flags)
    return trainhost.path / f"{name}.gguf"


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_has_its_logits(trainhost, family):
    kind, options = FAMILIES[family]
    folder = save_model(trainhost, kind, "Qwen2", options)
    # llama.cpp looks GELU up in a table of 16-bit numbers.
    found = their_logits(exported(trainhost, folder), TEXTS[0])
    np.testing.assert_allclose(found, reference_logits(folder, TEXTS[0]), atol=5e-3)


def test_a_run_with_adapters_gives_our_greedy_text(trainhost):
    config = experiment(trainhost, save_model(trainhost, "llama", "Qwen2", {}), "clm")
    run = trainhost.train(config, {"model.lora_rank": 2, "optimizer.lr": 0.3, "train.steps": 10})
    trainhost("export", run, "out.gguf")
    ours = trainhost(
        "generate", run, "--task", "clm", "--max-tokens", 12, stdin="Once upon\n"
    ).stdout
    # llama-completion prints from a thread that it does not wait for, and can lose the text's end.
    theirs = llama_cpp("simple", "-m", trainhost.path / "out.gguf", "-n", 12, "Once upon").stdout
    assert len(ours) > 12 and theirs.decode(errors="surrogateescape") == f"Once upon{ours}"
    assert "exists already" in trainhost("export", run, "out.gguf", code=2).stderr


def test_smaller_types_are_smaller_and_close(trainhost):
    folder = save_model(trainhost, "llama", "Qwen2", {"hidden_size": 64})
    expected = reference_logits(folder, TEXTS[0])
    sizes = []
    for flag, name, error in [
        ("dtype", "bf16", 0.03),
        ("dtype", "fp16", 0.005),
        ("quantize", "q8_0", 0.05),
        ("quantize", "q4_0", 0.5),
    ]:
        file = exported(trainhost, folder, f"--{flag}", name, name=name)
        sizes.append(file.stat().st_size)
        found = their_logits(file, TEXTS[0])
        assert 0 < np.linalg.norm(found - expected) < error * np.linalg.norm(expected), name
    assert sizes[0] == sizes[1] > sizes[2] > sizes[3]


def words(digits):
    pattern = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|" + digits
    pattern += r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    return pre_tokenizers.Split(Regex(pattern), "isolated")


def byte_level(*steps, use_regex=False, **options):
    made = tokenizers.Tokenizer(tokenizers.models.BPE(**options))
    letters = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=use_regex)
    made.decoder = tokenizers.decoders.ByteLevel()
    # Merges that cross the cuts show where a text is cut.
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=450, initial_alphabet=letters.alphabet(), show_progress=False
    )
    made.train_from_iterator([*TEXTS, *HARD_TEXTS[:4]], trainer)
    made.pre_tokenizer = pre_tokenizers.Sequence([*steps, letters])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=made, eos_token="<|end|>")


def llama_2(trainhost):
    text = "\n".join([*TEXTS, *HARD_TEXTS[2:4]])
    flags = {"model_type": "bpe", "vocab_size": 400, "byte_fallback": True}
    trainhost.write("pieces/tokenizer.model", sentencepiece_model(text, **flags))
    return transformers.LlamaTokenizer.from_pretrained(
        trainhost.path / "pieces", add_bos_token=True, legacy=True
    )


def gemma(trainhost):
    made = llama_2(trainhost).backend_tokenizer
    made.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    made.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=made, bos_token="<s>", eos_token="</s>"
    )


TOKENIZERS = {
    "gpt-2": lambda _: byte_level(use_regex=True),
    "smollm": lambda _: byte_level(pre_tokenizers.Digits(True), use_regex=True),
    "llama-bpe": lambda _: byte_level(words(r"\p{N}{1,3}"), ignore_merges=True),
    "qwen2": lambda _: byte_level(words(r"\p{N}")),
    "llama-2": llama_2,
    "gemma": gemma,
}


def save_llama(trainhost, tokenizer, **options):
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), **SINGLE | options)
    for part in (transformers.LlamaForCausalLM(config), tokenizer):
        part.save_pretrained(trainhost.path / "random")
    return trainhost.path / "random"


@pytest.mark.parametrize("name", TOKENIZERS)
def test_each_tokenizer_gives_its_ids_its_template_and_its_end_tokens(trainhost, name):
    tokenizer = TOKENIZERS[name](trainhost)
    tokenizer.add_tokens(["<think>"])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<over>", "<done>"]})
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }}<over>{% endfor %}"
    ends = [*tokenizer.convert_tokens_to_ids(["<over>", "<done>"]), tokenizer.eos_token_id]
    file = exported(trainhost, save_llama(trainhost, tokenizer, eos_token_id=ends))
    # With Llama 2's tokenizer, llama.cpp would double a space that follows an added token.
    text = "<over>".join(TEXTS) + "<think>" + "".join(HARD_TEXTS[2:7])
    assert their_ids(file, text) == tokenizer(text).input_ids
    log = llama_cpp("tokenize", "--model", file, "--prompt", "a").stderr.decode(errors="replace")
    for end in ends:
        assert f"EOG token             = {end} " in log
    assert tokenizer.chat_template.encode() in file.read_bytes()


def test_what_llama_cpp_would_compute_otherwise_is_refused_and_leaves_nothing(trainhost):
    def refusal(folder, task="clm"):
        message = trainhost(
            "export", experiment(trainhost, folder, task), "to/out.gguf", code=2
        ).stderr
        assert not list((trainhost.path / "to").iterdir())
        shutil.rmtree(folder)
        return message

    encoder = save_model(trainhost, "distilbert", "DistilBert", {})
    assert "a DistilBertForMaskedLM cannot be written as GGUF" in refusal(encoder, "mlm")
    with_relu = save_model(trainhost, "gpt2", "Qwen2", {"activation_function": "relu"})
    assert 'activation_function = "relu"' in refusal(with_relu)
    assert "pre_tokenizer" in refusal(save_llama(trainhost, byte_level(words(r"\p{N}+"))))
