"""Tokenizers of Hugging Face's: published ones, and small ones that the real libraries train."""

import functools
import io
import json
from pathlib import Path

import sentencepiece
from harness import settings, unavailable
from plugins.datasets.inspector import INSPECTOR, SENTENCES
from plugins.tokenizers.round_trip import tokenizer
from tokenizers import Tokenizer

FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "config.json"]
GERMAN = "".join(f"die {i} schnellen Füchse springen über {i * i} Hunde\n" for i in range(40))

HARD_TEXTS = [
    "",
    " ",
    "Hello, world! It's 1234567 o'clock; we'Ll DON'T (pay) $3.50.",
    "  two  spaces\tand\ta tab \n\n  def f(x):\r\n        return x  ",
    "👩‍👩‍👧‍👦 👍🏽 🇩🇪🇫🇷 ❤️ 1️⃣ 🫠😀😀",
    "日本語のテキスト、ｶﾞｷﾞ 中文。한국어 \u1112\u1161\u11ab 𠀀𫠠",
    "e\u0301 a\u0323\u0308 \u0301x ñ Å\u212b Z\u0351\u0327\u036b हिन्दी ภาษาไทย عَرَبِيّ",
    "İstanbul ΟΔΟΣ ẞ ǅ ﬁ ½ ² Ⅷ ＡＢ ™\u0301 …",
    "no\u00a0break\u2003em\u180e\u200b\u2028\u0085\x1c\x00\x7f\ufffd\ufeff ▁ Ġ",
    "a" * 101 + " " + "ab" * 300 + " " + "." * 67,
]


@functools.cache
def published(name):
    """The folder of a model's tokenizer."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=FILES))
    except OSError as error:
        unavailable(f"cannot download {name}: {error}")


def reference(path):
    """A model's folder is what AutoTokenizer makes of it, and a file what it says itself."""
    if path.is_dir():
        from transformers import AutoTokenizer

        peer = AutoTokenizer.from_pretrained(path).backend_tokenizer
    else:
        peer = Tokenizer.from_file(str(path))
    peer.encode_special_tokens = True
    return peer


def ids_of(peer, texts):
    return [each.ids for each in peer.encode_batch_fast(texts, add_special_tokens=False)]


def using(trainhost, path):
    return tokenizer(trainhost, "huggingface", file=path)


def tokenize(trainhost, changes, lines):
    config = trainhost.write("tokenize.toml", INSPECTOR)
    stdin = "".join(f"{line}\n" for line in lines)
    output = trainhost("tokenize", config, *settings(changes), stdin=stdin).stdout
    return [json.loads(line) for line in output.splitlines()]


def sentencepiece_model(text, **flags):
    model = io.BytesIO()
    flags = {"vocab_size": 70, "hard_vocab_limit": False, "minloglevel": 2} | flags
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text.splitlines()), model_writer=model, num_threads=1, **flags
    )
    return model.getvalue()


def marian_folder(trainhost, codes=()):
    """Laid out as OPUS-MT's are: a model for each side, and one vocabulary that ends in <pad>."""
    tokens = ["</s>", "<unk>", *codes]
    for name, text in (("source", SENTENCES), ("target", GERMAN)):
        path = trainhost.write(f"marian/{name}.spm", sentencepiece_model(text))
        model = sentencepiece.SentencePieceProcessor(model_file=str(path))
        tokens += [model.id_to_piece(id_) for id_ in range(3, len(model))]
    ids = {token: id_ for id_, token in enumerate(dict.fromkeys([*tokens, "<pad>"]))}
    trainhost.write("marian/vocab.json", json.dumps(ids))
    trainhost.write("marian/config.json", '{"model_type": "marian"}')
    return trainhost.path / "marian"
