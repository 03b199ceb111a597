"""Each form of model: its options, examples for it, and the implementation that it must match."""

from functools import partial

from plugins.models.probing import SHAPE, pairs, singles

from plugins.models import references


def pairs_with_spans():
    return [
        [source | {"spans": [token % 3 for token in source["tokens"]]}, target]
        for source, target in pairs()
    ]


def form(plugin, examples, reference, **options):
    return {"plugin": plugin} | SHAPE | options, examples, reference


CAUSAL, BIDIRECTIONAL = singles(causal=True), singles(causal=False)

FORMS = {
    "gpt": form("gpt", CAUSAL, references.peer_language_model),
    "gpt2": form("gpt", CAUSAL, references.gpt2, activation="gelu_tanh"),
    "relu2": form("gpt", CAUSAL, partial(references.gpt2, activation="relu2"), activation="relu2"),
    "neox": form("gpt", CAUSAL, references.neox, preset="neox", rotary_share=0.5),
    "llama": form("gpt", CAUSAL, references.llama, preset="llama", kv_heads=2),
    "bert": form("bert", BIDIRECTIONAL, references.peer_language_model),
    "bert-xlm": form("bert", BIDIRECTIONAL, references.xlm, preset="xlm"),
    "transformer": form("transformer", pairs(), references.peer_translator),
    "xlm": form("transformer", pairs_with_spans(), references.xlm, preset="xlm", span_labels=3),
    "shortcuts": form(
        "transformer",
        pairs(),
        partial(references.xlm, activation="gelu"),
        preset="xlm",
        activation="gelu",
        embedding_shortcuts=True,
    ),
    "xlm-encoder-alone": form(
        "transformer",
        BIDIRECTIONAL,
        references.xlm,
        preset="xlm",
        positions="sinusoidal_interleaved",
    ),
    "xlm-decoder-alone": form("transformer", CAUSAL, references.xlm, preset="xlm"),
    "xlm-separate-decoders": form(
        "transformer",
        pairs(),
        partial(references.xlm, decoder="decoders.de"),
        preset="xlm",
        separate_decoders=True,
    ),
}

# Forms that tests/huggingface compares with transformers. Between them, they have every option that
# acts inside attention or on a shard of a layer.
GEMMA = {"plugin": "gpt", "preset": "llama", "kv_heads": 2, "head_size": 16} | SHAPE
GEMMA |= {"qk_norm": True, "norm_position": "sandwich", "activation": "geglu"}
GEMMA |= {"sliding_window": 21, "full_attention_layers": [1], "attention_scale": 0.4}
# The norms after the sublayers would magnify the rounding of the preset's small initial outputs.
GEMMA |= {"init_scheme": "fan_in"}
CAPPED = GEMMA | {"attention_soft_cap": 1.0, "logit_soft_cap": 2.0, "activation_dropout": 0.2}
RELATIVE = {"positions": "relative", "relative_buckets": 8, "relative_distance": 16} | SHAPE
T5 = {"plugin": "transformer", "norm": "rms", "bias": False, "scale_head": True} | RELATIVE
