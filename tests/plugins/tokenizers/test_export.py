"""The files that the tokenizers write for a Hugging Face folder, as transformers reads them."""

import json
import subprocess

import pytest
from harness import BUILD, ROOT
from plugins.datasets.inspector import INSPECTOR, SENTENCES
from plugins.tokenizers.pretrained import (
    HARD_TEXTS,
    marian_folder,
    published,
    sentencepiece_model,
    using,
)
from plugins.tokenizers.round_trip import round_trip, tokenizer

TALES = (ROOT / "configs/quickstart-tales.txt").read_text()
TEXTS = [*HARD_TEXTS, "\n\nOnce\n upon <0x41> <eos>\n", TALES[:5000], *TALES.splitlines()[:200]]
LINES = [text for text in TEXTS if not set(text) & set("\n\0▁<")]


def export(trainhost, changes, model_type, added, suffix=-1, code=0):
    """The folder, and what was said."""
    state = trainhost.train(INSPECTOR, changes).checkpoint() / "tokenizer.state"
    folder = trainhost.write("out/config.json", json.dumps({"model_type": model_type})).parent
    library = BUILD / f"lib/trainhost/tokenizer/{changes['tokenizer.plugin']}.so"
    command = [BUILD / "tests/exporter", library, state, folder, model_type]
    command += [str(suffix), *added]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == code, result.stderr
    return folder, result.stderr


def assert_exported(trainhost, changes, model_type, added, texts=TEXTS):
    """transformers gives our ids and special tokens, and so does `huggingface`."""
    from transformers import AutoTokenizer

    ours = round_trip(trainhost, changes, texts, ["<eos>"])
    suffix = ours["specials"]["<eos>"] if model_type in ("bert", "marian") else -1
    folder, _ = export(trainhost, changes, model_type, added, suffix)
    peer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    theirs = peer(texts, add_special_tokens=False).input_ids
    assert theirs == [ids for ids, _ in ours["opening"]]
    assert peer.convert_tokens_to_ids(added) == list(range(ours["size"], len(peer)))
    assert ours["specials"]["<eos>"] in (peer.eos_token_id, peer.sep_token_id)
    again = round_trip(trainhost, using(trainhost, folder), texts, ["<eos>"])
    assert [ids for ids, _ in again["opening"]] == theirs
    assert (again["size"], again["specials"]) == (len(peer), ours["specials"])
    return peer, folder


def test_byte(trainhost):
    peer, _ = assert_exported(trainhost, tokenizer(trainhost, "byte"), "gpt2", ["<eos>"])
    assert peer.decode(peer("né \n.").input_ids) == "né \n."


def test_char_for_an_encoder_ends_a_text_as_the_tasks_do(trainhost):
    changes = tokenizer(trainhost, "char", TALES)
    peer, _ = assert_exported(trainhost, changes, "bert", ["<eos>", "<mask>"])
    assert peer.decode(peer("a b").input_ids) == "a b<eos>"
    assert peer.mask_token == "<mask>"


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_a_trained_sentencepiece(trainhost, algorithm):
    changes = tokenizer(trainhost, "sentencepiece", TALES, vocab_size=600, algorithm=algorithm)
    # The tales have no '<', and their Unigram takes any piece over a character that it lacks.
    texts = [text for text in TEXTS if algorithm == "bpe" or "<eos>" not in text]
    peer, _ = assert_exported(trainhost, changes, "llama", ["<lang:de>"], texts)
    assert [peer.decode(ids) for ids in peer(texts).input_ids] == texts


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_sentencepiece_for_marian(trainhost, algorithm):
    from transformers import MarianTokenizer

    changes = tokenizer(trainhost, "sentencepiece", TALES, vocab_size=600, algorithm=algorithm)
    texts = TEXTS if algorithm == "bpe" else LINES
    peer, folder = assert_exported(trainhost, changes, "marian", ["<lang:de>", "<pad>"], texts)
    marian = MarianTokenizer.from_pretrained(folder)
    assert marian(LINES).input_ids == peer(LINES).input_ids
    assert marian.pad_token_id == peer.pad_token_id == len(peer) - 1
    assert (folder / "source.spm").read_bytes() == (folder / "target.spm").read_bytes()


def test_a_loaded_sentencepiece(trainhost):
    flags = {"model_type": "bpe", "normalization_rule_name": "identity"}
    model = trainhost.write("a.model", sentencepiece_model(SENTENCES, **flags))
    texts = [text for text in TEXTS if "▁" not in text]
    assert_exported(trainhost, tokenizer(trainhost, "sentencepiece", file=model), "gpt2", [], texts)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({}, "the normalization rule 'nmt_nfkc'"),
        ({"normalization_rule_name": "identity", "user_defined_symbols": "x"}, "user_defined"),
    ],
)
def test_a_sentencepiece_that_cannot_be_equal_is_refused(trainhost, flags, cause):
    model = trainhost.write("a.model", sentencepiece_model(SENTENCES, **flags))
    changes = tokenizer(trainhost, "sentencepiece", file=model)
    assert cause in export(trainhost, changes, "gpt2", [], code=1)[1]


def test_huggingface_gives_its_files_back(trainhost):
    source = published("EleutherAI/pythia-70m")
    _, folder = assert_exported(trainhost, using(trainhost, source), "gpt_neox", [])
    for name in ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
        assert (folder / name).read_bytes() == (source / name).read_bytes()


@pytest.mark.parametrize("model_type", ["bert", "gpt2"])
def test_huggingface_with_added_tokens_for_any_family(trainhost, model_type):
    changes = using(trainhost, published("google-bert/bert-base-uncased"))
    peer, _ = assert_exported(trainhost, changes, model_type, ["<lang:de>", "VAR_0"])
    assert (peer.mask_token, peer.pad_token) == ("[MASK]", "[PAD]")
    assert peer("").input_ids == ([peer.sep_token_id] if model_type == "bert" else [])


def test_marian_s_files_with_an_added_token(trainhost):
    changes = using(trainhost, marian_folder(trainhost))
    peer, _ = assert_exported(trainhost, changes, "marian", ["<mask>"], LINES)
    assert peer.mask_token == "<mask>"
