#!/usr/bin/env python3
"""Converts a checkpoint of CodeGen (TransCoder, TransCoder-ST) to a start for trainhost.

It writes model.safetensors, the tokenizer's files, and model.toml for a config to extend. It needs
PyTorch 2.6 or later and safetensors.
"""

import argparse
import json
import pickle
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

Weights = dict[str, torch.Tensor]

# CodeGen's modules by our names. Several modules are joined along their outputs.
STACK_MODULES = {
    "tokens": ["embeddings"],
    "positions": ["position_embeddings"],
    "languages": ["lang_embeddings"],
    "spans": ["spans_embeddings"],
    "embedding_norm": ["layer_norm_emb"],
    "head": ["pred_layer.proj"],
}
LAYER_MODULES = {
    "attention.qkv": ["attentions.{}.q_lin", "attentions.{}.k_lin", "attentions.{}.v_lin"],
    "attention.out": ["attentions.{}.out_lin"],
    "attention_norm": ["layer_norm1.{}"],
    "cross.query": ["encoder_attn.{}.q_lin"],
    "cross.key_value": ["encoder_attn.{}.k_lin", "encoder_attn.{}.v_lin"],
    "cross.out": ["encoder_attn.{}.out_lin"],
    "cross_norm": ["layer_norm15.{}"],
    "mlp.up": ["ffns.{}.lin1"],
    "mlp.down": ["ffns.{}.lin2"],
    "mlp_norm": ["layer_norm2.{}"],
}
# Objects among a checkpoint's options and scores, which weights_only would refuse. None is needed.
IGNORED_CLASSES = [
    "torch.distributions.categorical.Categorical",
    "pathlib.PosixPath",
    "numpy.dtype",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
]
END = "</s>"
# The tokens that fastbpe has before its words. Older checkpoints lack the placeholders.
RESERVED = ["<s>", END, "<pad>", "<unk>", *(f"<special{i}>" for i in range(10))]
RESERVED += [
    f"{kind}_{i}" for kind, n in [("CLASS", 100), ("FUNC", 200), ("VAR", 200)] for i in range(n)
]
# How far the logit of a token that we add lies below that of END, so that it is never generated.
ADDED_TOKEN_PENALTY = 50


class InputError(Exception):
    pass


class Ignored:
    """Takes the place of a pickled object, so that none of that object's code runs."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def read_checkpoint(path: Path) -> dict[str, Any]:
    stand_ins: Any = [(type("Ignored", (Ignored,), {}), name) for name in IGNORED_CLASSES]
    try:
        with torch.serialization.safe_globals(stand_ins):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
        forbidden = re.search(r"GLOBAL (\S+)", str(error))
        if forbidden:
            raise InputError(f"{path} would run {forbidden[1]}, and is not loaded") from None
        raise InputError(f"{path} is not a PyTorch checkpoint that weights_only reads") from None
    for key in ("params", "dico_id2word", "dico_counts"):
        if not isinstance(checkpoint, dict) or key not in checkpoint:
            raise InputError(f"{path} is not a checkpoint of CodeGen: it has no '{key}'")
    for option in ("roberta_mode", "cape_embeddings"):
        if checkpoint["params"].get(option):
            raise InputError(f"{path} was trained with {option}, which is not supported")
    if checkpoint["params"].get("tokenization_mode", "fastbpe") != "fastbpe":
        raise InputError(f"{path} was not trained with fastBPE, the only supported tokenizer")
    return dict(checkpoint)


def languages_of(options: dict[str, Any]) -> dict[str, int]:
    """Each language's id. With lgs_id_mapping, several share one."""
    return dict(sorted(options["lang2id"].items()))


def stacks_of(checkpoint: dict[str, Any]) -> dict[str, Weights]:
    """The state of the encoder and of each decoder, by our name for that side."""
    if "model" in checkpoint:
        keys = {"encoder": "model"}
    elif "decoder_0" in checkpoint:
        languages = languages_of(checkpoint["params"]).items()
        keys = {"encoder": "encoder"} | {f"decoders.{n}": f"decoder_{i}" for n, i in languages}
    else:
        keys = {"encoder": "encoder", "decoder": "decoder"}
    # DistributedDataParallel puts "module." before each name.
    return {
        side: {name.removeprefix("module."): value for name, value in checkpoint[key].items()}
        for side, key in keys.items()
    }


def layer_count(state: Weights) -> int:
    return sum(bool(re.fullmatch(r"layer_norm1\.\d+\.weight", name)) for name in state)


def renamed(state: Weights) -> Weights:
    modules = STACK_MODULES | {
        f"layers.{layer}.{ours}": [name.format(layer) for name in theirs]
        for layer in range(layer_count(state))
        for ours, theirs in LAYER_MODULES.items()
    }
    left = dict(state)
    weights = {
        f"{ours}.{leaf}": torch.cat([left.pop(f"{name}.{leaf}") for name in theirs]).float()
        for ours, theirs in modules.items()
        for leaf in ("weight", "bias")
        if f"{theirs[0]}.{leaf}" in state
    }
    if left:
        raise InputError(f"the checkpoint has weights with no counterpart: {', '.join(left)}")
    return weights


def add_tokens(weights: Weights, end: int, count: int) -> None:
    """Our decoders start from a token of the language, and CodeGen's from END, so those copy it."""
    for name in weights.keys() & {"tokens.weight", "head.weight", "head.bias"}:
        row = weights[name][end] - (ADDED_TOKEN_PENALTY if name == "head.bias" else 0)
        weights[name] = torch.cat([weights[name], torch.stack([row] * count)])


def model_options(options: dict[str, Any], stacks: dict[str, Weights]) -> dict[str, Any]:
    encoder, *decoders = stacks.values()
    context, width = encoder["position_embeddings.weight"].shape
    if any(decoder["embeddings.weight"].shape[1] != width for decoder in decoders):
        raise InputError("an encoder and a decoder of different widths are not supported")
    model = {
        "init": "model.safetensors",
        "plugin": "transformer" if decoders else "bert",
        "preset": "xlm",
        "layers": layer_count(encoder),
        "heads": options["n_heads"],
        "width": width,
        "ffn": len(encoder["ffns.0.lin1.weight"]),
        "context": context,
        "activation": "gelu" if options.get("gelu_activation") else "relu",
        "language_embeddings": "lang_embeddings.weight" in encoder,
        "tied": bool(options.get("share_inout_emb", True)),
    }
    if "spans_embeddings.weight" in encoder:
        model["span_labels"] = len(encoder["spans_embeddings.weight"])
    if decoders:
        model["decoder_layers"] = layer_count(decoders[0])
    if decoders and "decoder" not in stacks:
        model |= {"separate_decoders": True, "shared_decoder_layers": options.get("n_share_dec", 0)}
    return model


def toml_table(name: str, values: dict[str, Any]) -> str:
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(each)}\n" for key, each in values.items())


def convert(checkpoint: dict[str, Any], codes: Path, folder: Path) -> None:
    stacks = stacks_of(checkpoint)
    model = model_options(checkpoint["params"], stacks)
    languages = languages_of(checkpoint["params"])
    tokens = [checkpoint["dico_id2word"][i] for i in range(len(checkpoint["dico_id2word"]))]
    language_tokens = [f"<lang:{language}>" for language in languages]
    missing = sorted(set(RESERVED) - set(tokens))

    tensors: Weights = {}
    for side, state in stacks.items():
        weights = renamed(state)
        if len(weights["tokens.weight"]) != len(tokens):
            raise InputError(f"the {side}'s embeddings do not fit the {len(tokens)} words")
        if model["tied"]:
            weights.pop("head.weight", None)
        if model["language_embeddings"]:
            weights["languages.weight"] = weights["languages.weight"][list(languages.values())]
        add_tokens(weights, tokens.index(END), len(missing + language_tokens))
        tensors |= {f"{side}.{name}": value for name, value in weights.items()}
    rows = {
        "tokens": tokens + missing + language_tokens,
        "added_tokens": language_tokens,
        "languages": list(languages),
    }
    metadata = {key: json.dumps(names) for key, names in rows.items()}
    save_file(tensors, folder / "model.safetensors", metadata)

    counts = checkpoint["dico_counts"]
    words = (f"{word} {counts[word]}\n" for word in tokens if word not in RESERVED)
    (folder / "vocab").write_text("".join(words), encoding="utf-8")
    shutil.copyfile(codes, folder / "codes")
    tokenizer = {"plugin": "fastbpe", "codes": "codes", "vocab": "vocab", "begin_with_end": True}
    tables = toml_table("model", model) + "\n" + toml_table("tokenizer", tokenizer)
    (folder / "model.toml").write_text(tables, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="CodeGen's .pth file")
    parser.add_argument("--codes", type=Path, required=True, help="its fastBPE codes")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    arguments = parser.parse_args()
    try:
        if arguments.out.exists():
            raise InputError(f"{arguments.out} exists already. Name a new folder.")
        checkpoint = read_checkpoint(arguments.checkpoint)
        arguments.out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=arguments.out.parent) as temporary:
            draft = Path(temporary, "draft")
            draft.mkdir()
            convert(checkpoint, arguments.codes, draft)
            draft.rename(arguments.out)
    except (InputError, OSError) as error:
        print(f"convert_codegen: {error}", file=sys.stderr)
        return 2
    except KeyError as missing:
        print(f"convert_codegen: {arguments.checkpoint} has no {missing}", file=sys.stderr)
        return 2
    languages = ", ".join(languages_of(checkpoint["params"]))
    print(f"Wrote {arguments.out / 'model.toml'}, with the languages {languages}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
