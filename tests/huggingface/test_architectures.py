"""Each family's logits, gradients, text and export, against a small random model of its own."""

import json

import pytest
import torch
import transformers
from huggingface import pretrained
from huggingface.pretrained import experiment
from huggingface.random_models import save_model, task_of

ORIGINAL = "original_max_position_embeddings"
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 3.0, "rope_theta": 50.0, ORIGINAL: 32, "beta_fast": 2}
LONGROPE = {"type": "longrope", "short_factor": [1.0, 1.5, 4], "long_factor": [2.0, 5.0, 9.0]}
GROUPED = {"num_key_value_heads": 2}
WIDE = GROUPED | {"head_dim": 16}
GEMMA = WIDE | {"sliding_window": 5, "query_pre_attn_scalar": 12, "num_hidden_layers": 3}
LINEAR = {"rope_type": "linear", "factor": 8.0}
BUCKETS = {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 16}

# Each has its model_type, its tokenizer's class and its config. Windows are far shorter than the
# texts, and soft caps are low enough to matter.
MODELS = {
    "llama3": (
        "llama",
        "Llama",
        WIDE | {"rope_theta": 500.0, "rope_scaling": LLAMA3 | {ORIGINAL: 64}, "mlp_bias": True},
    ),
    "mistral": ("mistral", "Llama", WIDE | {"sliding_window": 5}),
    "mistral-full": ("mistral", "Llama", GROUPED | {"sliding_window": None}),
    "qwen2": (
        "qwen2",
        "Qwen2",
        GROUPED | {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1},
    ),
    "qwen3": (
        "qwen3",
        "Qwen2",
        WIDE | {"rope_parameters": YARN, "sliding_window": 5, "tie_word_embeddings": True},
    ),
    "gemma2": (
        "gemma2",
        "Gemma",
        GEMMA | {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0},
    ),
    "gemma3": (
        "gemma3_text",
        "Gemma",
        GEMMA | {"sliding_window_pattern": 3, "rope_local_base_freq": 50, "rope_scaling": LINEAR},
    ),
    "phi3": (
        "phi3",
        "Llama",
        GROUPED
        | {"partial_rotary_factor": 0.75, "rope_scaling": LONGROPE, "sliding_window": 9}
        | {ORIGINAL: 96, "max_position_embeddings": 768},
    ),
    "xlm-roberta": ("xlm-roberta", "XLMRoberta", {"type_vocab_size": 1}),
    "distilbert": ("distilbert", "DistilBert", {"hidden_dim": 48}),
    "t5": ("t5", "T5", BUCKETS),
    "flan-t5": ("t5", "T5", {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "bart": ("bart", "Bart", {"activation_dropout": 0.1, "forced_eos_token_id": None}),
    "m2m100": ("m2m_100", "M2M100", {}),
    "nllb": ("m2m_100", "Nllb", {}),
}


@pytest.mark.parametrize("name", MODELS)
def test_logits_gradients_text_and_export(trainhost, name):
    kind, tokenizer_class, options = MODELS[name]
    dtype = torch.bfloat16 if "gemma" in name else torch.float32
    folder = save_model(trainhost, kind, tokenizer_class, options, dtype)
    pretrained.assert_same_step(trainhost, folder, task_of(kind))


def test_the_text_part_of_a_gemma3_with_a_vision_tower(trainhost):
    folder = save_model(trainhost, *MODELS["gemma3"])
    text = pretrained.load("clm", folder)
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "patch_size": 4}
    vision |= {"num_attention_heads": 1, "image_size": 8}
    whole = transformers.Gemma3ForConditionalGeneration(
        transformers.Gemma3Config(
            text_config=text.config.to_dict(), vision_config=vision, mm_tokens_per_image=4
        )
    )
    whole.model.language_model.load_state_dict(text.model.state_dict())
    whole.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    config = experiment(trainhost, folder, "clm")
    pretrained.assert_same_logits(trainhost, config, "clm", tokenizer, text)


def test_longrope_keeps_its_long_context_and_is_refused_where_it_would_switch(trainhost):
    config = experiment(trainhost, save_model(trainhost, *MODELS["phi3"]), "clm")
    assert "above 96, beyond which longrope" in trainhost.refuses(config, {"model.context": 97})
    trainhost("export", trainhost.train(config), "out")
    written = json.loads((trainhost.path / "out/config.json").read_text())
    assert (written[ORIGINAL], written["max_position_embeddings"]) == (96, 768)


@pytest.mark.parametrize("name", ["gemma3", "phi3", "flan-t5"])
def test_adapters_are_merged_into_the_export(trainhost, name):
    folder = save_model(trainhost, *MODELS[name])
    task = task_of(MODELS[name][0])
    changes = {"model.lora_rank": 2, "optimizer.lr": 0.3}
    run = trainhost.train(experiment(trainhost, folder, task), changes)
    trainhost("export", run, "out")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    exported = pretrained.load(task, trainhost.path / "out")
    ours = pretrained.assert_same_logits(trainhost, run, task, tokenizer, exported)
    inputs, _ = pretrained.inputs_for(task, tokenizer, exported)
    assert (ours - pretrained.load(task, folder)(**inputs).logits[0]).abs().max() > 1e-2
