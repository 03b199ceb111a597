"""Other people's implementations of our models, as functions of our weights.

Each takes the weights by our names and one example's sequences, and gives the last one's logits.
"""

import sys

import torch
import torch.nn.functional as F
from harness import ROOT
from plugins.models.probing import SHAPE
from torch import nn
from torch.func import functional_call

sys.path.append(str(ROOT / "tools/benchmark"))
import pytorch_peer

LAYERS, HEADS, WIDTH, FFN, CONTEXT = SHAPE.values()


def renamed(weights, names, ours="", theirs=""):
    """The weights and biases of the modules in `names`, where {} stands for each layer."""
    return {
        f"{theirs}{new.format(layer)}{leaf}": weights[name]
        for old, new in names.items()
        for layer in range(LAYERS)
        for leaf in ("weight", "bias")
        if (name := f"{ours}{old.format(layer)}.{leaf}") in weights
    }


def joined_cross_attention(weights, side):
    """PyTorch keeps cross-attention's three input maps in one matrix."""
    return weights | {
        name.replace("query", "qkv"): torch.cat(
            [value, weights[name.replace("query", "key_value")]]
        )
        for name, value in weights.items()
        if name.startswith(side) and ".cross.query." in name
    }


def ids(sequence, column="tokens"):
    return torch.tensor([sequence[column]])


def call(module, state, *inputs, **options):
    assert set(state) == set(dict(module.named_parameters(remove_duplicate=False)))
    return functional_call(module.eval(), state, inputs, options, tie_weights=False)


def hugging_face(kind, state, sequence, **options):
    import transformers

    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(next(value for name, value in state.items() if "lm_head" in name)),
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        hidden_size=WIDTH,
        max_position_embeddings=CONTEXT,
        bos_token_id=0,
        eos_token_id=0,
        **options,
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    return call(model, state, ids(sequence)).logits[0]


def gpt2(weights, sequence, activation="gelu_new"):
    names = {
        "tokens": "wte.",
        "positions": "wpe.",
        "layers.{}.attention_norm": "h.{}.ln_1.",
        "layers.{}.attention.qkv": "h.{}.attn.c_attn.",
        "layers.{}.attention.out": "h.{}.attn.c_proj.",
        "layers.{}.mlp_norm": "h.{}.ln_2.",
        "layers.{}.mlp.up": "h.{}.mlp.c_fc.",
        "layers.{}.mlp.down": "h.{}.mlp.c_proj.",
        "final_norm": "ln_f.",
    }
    state = renamed(weights, names, "decoder.", "transformer.")
    state = {name: value.t() if ".c_" in name else value for name, value in state.items()}
    state["lm_head.weight"] = weights["decoder.tokens.weight"]
    return hugging_face("gpt2", state, sequence, n_inner=FFN, activation_function=activation)


def neox(weights, sequence):
    names = {
        "tokens": "embed_in.",
        "layers.{}.attention_norm": "layers.{}.input_layernorm.",
        "layers.{}.attention.qkv": "layers.{}.attention.query_key_value.",
        "layers.{}.attention.out": "layers.{}.attention.dense.",
        "layers.{}.mlp_norm": "layers.{}.post_attention_layernorm.",
        "layers.{}.mlp.up": "layers.{}.mlp.dense_h_to_4h.",
        "layers.{}.mlp.down": "layers.{}.mlp.dense_4h_to_h.",
        "final_norm": "final_layer_norm.",
    }
    state = renamed(weights, names, "decoder.", "gpt_neox.")
    for name, value in state.items():
        if "query_key_value" in name:  # It keeps each head's query, key and value together.
            state[name] = value.unflatten(0, (3, HEADS, -1)).transpose(0, 1).flatten(0, 2)
    state["lm_head.weight"] = weights["decoder.head.weight"]
    return hugging_face("gpt_neox", state, sequence, intermediate_size=FFN, rotary_pct=0.5)


def llama(weights, sequence):
    names = {
        "tokens": "embed_tokens.",
        "layers.{}.attention_norm": "layers.{}.input_layernorm.",
        "layers.{}.attention.out": "layers.{}.self_attn.o_proj.",
        "layers.{}.mlp_norm": "layers.{}.post_attention_layernorm.",
        "layers.{}.mlp.down": "layers.{}.mlp.down_proj.",
        "final_norm": "norm.",
    }
    state = renamed(weights, names, "decoder.", "model.")
    for layer in range(LAYERS):
        qkv = weights[f"decoder.layers.{layer}.attention.qkv.weight"]
        up = weights[f"decoder.layers.{layer}.mlp.up.weight"]
        parts = (*qkv.split([WIDTH, WIDTH // 2, WIDTH // 2]), *up.chunk(2))
        maps = ("self_attn.q", "self_attn.k", "self_attn.v", "mlp.gate", "mlp.up")
        for name, part in zip(maps, parts, strict=True):
            state[f"model.layers.{layer}.{name}_proj.weight"] = part
    state["lm_head.weight"] = weights["decoder.head.weight"]
    options = {"intermediate_size": FFN, "num_key_value_heads": HEADS // 2, "rms_norm_eps": 1e-5}
    return hugging_face("llama", state, sequence, **options)


def peer_stack(weights, side, theirs, cross=False):
    norms = 3 if cross else 2
    return renamed(
        joined_cross_attention(weights, side),
        {
            "layers.{}.attention.qkv": "attend.{}.qkv.",
            "layers.{}.attention.out": "attend.{}.out.",
            "layers.{}.cross.qkv": "cross.{}.qkv.",
            "layers.{}.cross.out": "cross.{}.out.",
            "layers.{}.mlp.up": "mlp.{}.0.",
            "layers.{}.mlp.down": "mlp.{}.2.",
            "final_norm": f"norms.{LAYERS * norms}.",
        }
        | {
            f"layers.{layer}.{sublayer}_norm": f"norms.{layer * norms + index}."
            for layer in range(LAYERS)
            for index, sublayer in enumerate(("attention", "mlp", "cross"))
        },
        f"{side}.",
        theirs,
    )


def peer_logits(model_class, state, stack, inputs, **options):
    """The peer gives only a loss, so its last hidden states are caught on the way."""
    table = state["tokens.weight"]
    shape = pytorch_peer.Shape(LAYERS, HEADS, WIDTH, FFN, CONTEXT, len(table), batch=1)
    model, hidden = model_class(shape, **options), []
    model.get_submodule(stack).register_forward_hook(lambda _, __, output: hidden.append(output))
    first = torch.tensor([0])
    call(model, state, *inputs, first, first)
    return F.linear(hidden[0][0], table)


def peer_language_model(weights, sequence):
    side = "decoder" if sequence["causal"] else "encoder"
    state = renamed(weights, {"tokens": "tokens.", "positions": "positions."}, f"{side}.")
    state |= peer_stack(weights, side, "stack.")
    return peer_logits(
        pytorch_peer.LanguageModel, state, "stack", [ids(sequence)], causal=sequence["causal"]
    )


def peer_translator(weights, source, target):
    state = {"tokens.weight": weights["encoder.tokens.weight"]}
    state |= peer_stack(weights, "encoder", "encoder.")
    state |= peer_stack(weights, "decoder", "decoder.", cross=True)
    return peer_logits(pytorch_peer.Translator, state, "decoder", [ids(source), ids(target)])


def xlm_sinusoids():
    channel = torch.arange(WIDTH)
    angle = torch.arange(CONTEXT)[:, None] / 10000 ** (channel // 2 * 2 / WIDTH)
    return torch.where(channel % 2 == 0, angle.sin(), angle.cos())


def xlm_stack(weights, side, sequence, memory, activation):
    """XLM's embeddings under torch.nn's post-norm layers."""
    length = len(sequence["tokens"])
    weights = {f"{side}.positions.weight": xlm_sinusoids()} | weights
    columns = {"positions": range(length)} | sequence
    x = sum(
        weights[f"{side}.{name}.weight"][list(columns[name])]
        for name in ("tokens", "positions", "languages", "spans")
        if name in columns
    )
    x = F.layer_norm(x, [WIDTH], **renamed(weights, {f"{side}.embedding_norm": ""}))[None]
    names = {
        "attention.qkv": "self_attn.in_proj_",
        "attention.out": "self_attn.out_proj.",
        "attention_norm": "norm1.",
        "mlp.up": "linear1.",
        "mlp.down": "linear2.",
        "mlp_norm": "norm2.",
    }
    if memory is not None:
        names |= {
            "cross.qkv": "multihead_attn.in_proj_",
            "cross.out": "multihead_attn.out_proj.",
            "cross_norm": "norm2.",
            "mlp_norm": "norm3.",
        }
    kind = nn.TransformerEncoderLayer if memory is None else nn.TransformerDecoderLayer
    mask = nn.Transformer.generate_square_subsequent_mask(length) if sequence["causal"] else None
    embedded = x
    for layer in range(LAYERS):
        x = x + weights.get(f"{side}.layers.{layer}.shortcut.weight", 0) * embedded
        state = renamed(joined_cross_attention(weights, side), names, f"{side}.layers.{layer}.")
        inputs = (x, mask) if memory is None else (x, memory, mask)
        x = call(kind(WIDTH, HEADS, FFN, 0, activation, batch_first=True), state, *inputs)
    return x


def xlm(weights, *sequences, decoder="decoder", activation="relu"):
    hidden = None
    for sequence in sequences:
        side = decoder if sequence["causal"] else "encoder"
        hidden = xlm_stack(weights, side, sequence, hidden, activation)
    return F.linear(hidden[0], weights[f"{side}.tokens.weight"], weights[f"{side}.head.bias"])
