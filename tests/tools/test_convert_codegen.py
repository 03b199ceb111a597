"""A checkpoint in CodeGen's format gives, once converted, what its PyTorch modules give."""

import json
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness import ROOT, settings
from torch import nn

sys.path.append(str(ROOT / "tools"))
import convert_codegen

WIDTH, HEADS, END = 16, 2, 1
WORDS = ["a", "b", "c", "d", "ab", "b@@", "a@@"]
SPECIAL = ["<s>", "</s>", "<pad>", "<unk>", *(f"<special{i}>" for i in range(10))]
PLACEHOLDERS = [
    f"{kind}_{i}" for kind, n in [("CLASS", 100), ("FUNC", 200), ("VAR", 200)] for i in range(n)
]
# The run uses only the last two, so that their ids differ from the checkpoint's.
LANGUAGES = {"cpp_sa": 0, "java_sa": 1, "python_sa": 2}
PAIRS = [("a b ab c", "d d a"), ("c", "ab b c d a")]

CONFIG = """
extends = "converted/model.toml"
data.pairs = {plugin = "parallel", valid = {java_sa = "java.txt", python_sa = "python.txt"}}
task.translation = {from = "java_sa", to = "python_sa", eval = {metrics = []}}
"""


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        for name in ("q_lin", "k_lin", "v_lin", "out_lin"):
            self.add_module(name, nn.Linear(WIDTH, WIDTH))

    def forward(self, x, memory, is_causal=False):
        maps = (self.q_lin(x), self.k_lin(memory), self.v_lin(memory))
        heads = (each.unflatten(1, (HEADS, -1)).transpose(0, 1) for each in maps)
        mixed = F.scaled_dot_product_attention(*heads, is_causal=is_causal)
        return self.out_lin(mixed.transpose(0, 1).flatten(1))


class Stack(nn.Module):
    """An encoder or a decoder for one sequence, with the parameters of CodeGen's."""

    def __init__(self, words, layers, is_decoder, options):
        super().__init__()
        self.activation = F.gelu if options["gelu_activation"] else F.relu
        self.position_embeddings = nn.Embedding(32, WIDTH)
        self.lang_embeddings = nn.Embedding(len(LANGUAGES), WIDTH)
        self.embeddings = nn.Embedding(words, WIDTH)
        self.layer_norm_emb = nn.LayerNorm(WIDTH)

        def norm():
            return nn.LayerNorm(WIDTH)

        def ffn():
            up, down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
            return nn.ModuleDict({"lin1": up, "lin2": down})

        parts = {"attentions": Attention, "layer_norm1": norm, "ffns": ffn, "layer_norm2": norm}
        if is_decoder:
            parts |= {"encoder_attn": Attention, "layer_norm15": norm}
        for name, make in parts.items():
            self.add_module(name, nn.ModuleList(make() for _ in range(layers)))
        self.pred_layer = nn.ModuleDict({"proj": nn.Linear(WIDTH, words)})
        if options["share_inout_emb"]:
            self.pred_layer.proj.weight = self.embeddings.weight
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.5)

    def forward(self, ids, language, memory=None):
        x = self.embeddings(ids) + self.position_embeddings.weight[: len(ids)]
        x = self.layer_norm_emb(x + self.lang_embeddings.weight[LANGUAGES[language]])
        for i, ffn in enumerate(self.ffns):
            x = self.layer_norm1[i](x + self.attentions[i](x, x, is_causal=memory is not None))
            if memory is not None:
                x = self.layer_norm15[i](x + self.encoder_attn[i](x, memory))
            x = self.layer_norm2[i](x + ffn.lin2(self.activation(ffn.lin1(x))))
        return x


def make_checkpoint(tokens, decoder_keys=("decoder",), **changes):
    torch.manual_seed(0)
    options = {"n_heads": HEADS, "lang2id": LANGUAGES, "gelu_activation": False}
    options |= {"share_inout_emb": True, "n_share_dec": 0} | changes
    options["mask_length_dist"] = torch.distributions.Categorical(torch.ones(3))
    stacks = {"encoder": Stack(len(tokens), 2, False, options)}
    stacks |= {key: Stack(len(tokens), 1, True, options) for key in decoder_keys}
    checkpoint = {
        key: {f"module.{name}": value for name, value in stack.state_dict().items()}
        for key, stack in stacks.items()
    }
    return stacks, checkpoint | {
        "params": options,
        "best_metrics": {"valid_mt_bleu": np.float64(1.5)},
        "dico_id2word": dict(enumerate(tokens)),
        "dico_word2id": {token: i for i, token in enumerate(tokens)},
        "dico_counts": {token: 9 if token in WORDS else 0 for token in tokens},
    }


@pytest.fixture
def convert(trainhost, monkeypatch, capsys):
    def run(checkpoint, code=0, **options):
        torch.save(checkpoint, trainhost.path / "model.pth", **options)
        trainhost.write("codes", "a b</w> 9\n")
        monkeypatch.chdir(trainhost.path)
        monkeypatch.setattr(sys, "argv", ["", "model.pth", "--codes=codes", "--out=converted"])
        assert convert_codegen.main() == code
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("form", ["transcoder", "older"])
def test_a_converted_model_has_the_loss_of_the_modules(trainhost, convert, form):
    if form == "transcoder":
        tokens = SPECIAL + PLACEHOLDERS + WORDS
        stacks, checkpoint = make_checkpoint(tokens)
        convert(checkpoint)
    else:  # No placeholders, a decoder for each language, and PyTorch's first file format.
        tokens, keys = SPECIAL + WORDS, [f"decoder_{i}" for i in range(3)]
        stacks, checkpoint = make_checkpoint(
            tokens, keys, gelu_activation=True, share_inout_emb=False
        )
        convert(checkpoint, _use_new_zipfile_serialization=False)
    encoder, *_, decoder = stacks.values()

    losses = []
    for pair in PAIRS:
        source, target = (
            torch.tensor([END, *map(tokens.index, text.split()), END]) for text in pair
        )
        hidden = decoder(target[:-1], "python_sa", encoder(source, "java_sa"))
        losses += F.cross_entropy(decoder.pred_layer.proj(hidden), target[1:], reduction="none")
    for name, texts in zip(("java.txt", "python.txt"), zip(*PAIRS, strict=True), strict=True):
        trainhost.write(name, "\n".join(texts) + "\n")
    result = trainhost("eval", trainhost.write("exp.toml", CONFIG), *settings({}))
    assert "left new" not in result.stderr
    expected = torch.stack(losses).mean().item()
    assert json.loads(result.stdout)["valid/translation/loss"] == pytest.approx(expected, abs=1e-5)


def test_an_encoder_alone_becomes_a_bert(trainhost, convert):
    _, checkpoint = make_checkpoint(SPECIAL + PLACEHOLDERS + WORDS, decoder_keys=())
    checkpoint["model"] = checkpoint.pop("encoder")
    convert(checkpoint)
    trainhost.write("java.txt", "a b c d\n" * 20)
    run = trainhost.train(
        'extends = "converted/model.toml"\ntask.mlm = {}\ntrain.steps = 0\n'
        'data.lines = {plugin = "text", train = {java_sa = "java.txt"}}'
    )
    assert "left new" not in run.stderr and "not used" not in run.stderr
    stored = checkpoint["model"]["module.lang_embeddings.weight"]
    assert (run.weights()["encoder.languages.weight"] == stored[1:2].numpy()).all()


def test_what_cannot_be_converted_is_named_and_nothing_is_written(trainhost, convert):
    class Payload:
        def __reduce__(self):
            return open, (str(trainhost.path / "touched"), "w")

    _, good = make_checkpoint(SPECIAL + WORDS)
    for checkpoint, message in [
        (good | {"epoch": Payload()}, "would run"),
        ({"weight": torch.ones(1)}, "it has no 'params'"),
        (good | {"params": good["params"] | {"roberta_mode": True}}, "roberta_mode"),
        (good | {"encoder": good["encoder"] | {"gate": torch.ones(1)}}, "no counterpart: gate"),
    ]:
        assert message in convert(checkpoint, code=2)
        assert {path.name for path in trainhost.path.iterdir()} == {"model.pth", "codes"}
    convert(good)
    assert "exists already" in convert(good, code=2)
