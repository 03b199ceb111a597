"""The tokenizer `huggingface`, against the libraries `tokenizers` and `transformers`."""

import json
import os
import random
import shutil

import pytest
from harness import corpus, settings
from mutation import mutated, outcome
from plugins.datasets.inspector import INSPECTOR, SENTENCES
from plugins.tokenizers.pretrained import (
    GERMAN,
    HARD_TEXTS,
    ids_of,
    marian_folder,
    published,
    reference,
    tokenize,
    using,
)
from plugins.tokenizers.round_trip import round_trip
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

NAMES = ["<bos>", "<eos>", "<unk>", "<mask>", "<decoder start>"]
# With the spellings of those tokens.
PUBLISHED = {
    "distilbert/distilgpt2": [None, "<|endoftext|>", None, None, None],
    "HuggingFaceTB/SmolLM2-135M-Instruct": [None, "<|im_end|>", "<|endoftext|>", None, None],
    "EleutherAI/pythia-70m": [None, "<|endoftext|>", None, None, None],
    "FacebookAI/roberta-base": ["<s>", "</s>", "<unk>", "<mask>", None],
    "google-bert/bert-base-uncased": ["[CLS]", "[SEP]", "[UNK]", "[MASK]", None],
    "google-t5/t5-small": [None, "</s>", "<unk>", None, "<pad>"],
    "FacebookAI/xlm-roberta-base": ["<s>", "</s>", "<unk>", "<mask>", None],
}
CORPORA = ["mbxp", "multi30k", "multi30k-tok", "tinyshakespeare", "wnut17"]


def assert_same(trainhost, path, texts):
    peer = reference(path)
    report = round_trip(trainhost, using(trainhost, path), texts, NAMES)
    for text, expected, (ids, decoded) in zip(
        texts, ids_of(peer, texts), report["opening"], strict=True
    ):
        assert ids == expected, text
        assert decoded.decode(errors="replace") == peer.decode(ids, skip_special_tokens=False), text
    assert report["size"] == peer.get_vocab_size()
    return report, peer


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_tokenizer(trainhost, name):
    report, peer = assert_same(trainhost, published(name), HARD_TEXTS)
    found = [report["specials"][each] for each in NAMES]
    assert [None if id_ < 0 else peer.id_to_token(id_) for id_ in found] == PUBLISHED[name]


def corpus_lines():
    """A sample, unless TRAINHOST_TEST_ALL_TEXT is set."""
    files = sorted(path for name in CORPORA for path in corpus(name).iterdir())
    lines = [line for path in files for line in path.read_text("utf-8-sig").split("\n")]
    return lines if os.environ.get("TRAINHOST_TEST_ALL_TEXT") else lines[::80]


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_ids_of_the_corpora(trainhost, name):
    lines = corpus_lines()
    ours = tokenize(trainhost, using(trainhost, published(name)), lines)
    theirs = ids_of(reference(published(name)), lines)
    assert not [line for line, *both in zip(lines, ours, theirs, strict=True) if both[0] != both[1]]


LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
FROM_BYTES = [decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
LLAMA_2 = {"decoder": decoders.Sequence([decoders.Replace("▁", " "), *FROM_BYTES])}
BYTES = {"unk_token": "<unk>", "byte_fallback": True, "fuse_unk": True}
# BPE's settings, and the other components.
FORMS = {
    "llama 2": (
        BYTES,
        LLAMA_2 | {"normalizer": norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])},
    ),
    "llama 2, newer": (
        BYTES,
        LLAMA_2 | {"pre_tokenizer": pre.Metaspace(prepend_scheme="first", split=False)},
    ),
    "llama 3": (
        {"ignore_merges": True},
        {
            "pre_tokenizer": pre.Sequence(
                [pre.Split(Regex(LLAMA_3), "isolated"), pre.ByteLevel(False, use_regex=False)]
            ),
            "decoder": decoders.ByteLevel(),
        },
    ),
    "falcon": (
        {},
        {
            "pre_tokenizer": pre.Sequence(
                [pre.Punctuation("contiguous"), pre.ByteLevel(True), pre.Digits()]
            ),
            "decoder": decoders.ByteLevel(),
        },
    ),
    "word ends": (
        {"unk_token": "<unk>", "end_of_word_suffix": "</w>"},
        {
            "normalizer": norm.Sequence([norm.NFKD(), norm.StripAccents(), norm.Lowercase()]),
            "pre_tokenizer": pre.Whitespace(),
            "decoder": decoders.BPEDecoder(),
        },
    ),
    "splits": (
        {"unk_token": "<unk>", "fuse_unk": True, "continuing_subword_prefix": "##"},
        {
            "normalizer": norm.Sequence(
                [norm.NFKC(), norm.Strip(), norm.Replace(Regex(" {2,}"), " ")]
            ),
            "pre_tokenizer": pre.Sequence(
                [
                    pre.CharDelimiterSplit("x"),
                    pre.Split(" ", "merged_with_previous"),
                    pre.Split(Regex("[aeiou]"), "merged_with_next", invert=True),
                ]
            ),
        },
    ),
}


def trained(trainhost, form):
    options, components = FORMS[form]
    made = Tokenizer(models.BPE(**options))
    for name, component in components.items():
        setattr(made, name, component)
    affixes = {key: value for key, value in options.items() if key.endswith("fix")}
    alphabet = pre.ByteLevel.alphabet() if form in ("llama 3", "falcon") else []
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=["<unk>", "</s>"], initial_alphabet=alphabet, **affixes
    )
    made.train_from_iterator([SENTENCES, GERMAN, *HARD_TEXTS[:4], HARD_TEXTS[-1]], trainer)
    config = json.loads(made.to_str())
    vocabulary = config["model"]["vocab"]
    if options.get("byte_fallback"):
        vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    made = Tokenizer.from_str(json.dumps(config))
    made.add_tokens(
        [
            AddedToken("[left]", lstrip=True, normalized=False),
            AddedToken("[right]", rstrip=True, normalized=False),
            AddedToken("[right][left]", normalized=False),
            AddedToken("wörd", single_word=True, normalized=False),
        ]
    )
    return trainhost.write("made.json", made.to_str())


@pytest.mark.parametrize("form", FORMS)
def test_other_forms_on_random_texts(trainhost, form):
    parts = [*"".join(HARD_TEXTS[:-1]), *SENTENCES.split()[:60], *" " * 60]
    parts += ["[left]", "[right]", "wörd", "</s>"] * 8
    dice = random.Random(form)
    texts = ["".join(dice.choices(parts, k=dice.randrange(12))) for _ in range(300)]
    assert_same(trainhost, trained(trainhost, form), HARD_TEXTS + texts)


@pytest.mark.parametrize(
    "name", ["distilbert/distilgpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"]
)
def test_text_that_spells_a_special_token_stays_text(trainhost, name):
    """`tokenizers` itself fails this with Unigram, whose vocabulary has the tokens."""
    changes = using(trainhost, published(name))
    report = round_trip(trainhost, changes, ["a</s> [SEP]<|endoftext|>", b"a\xffb"], ["<eos>"])
    assert report["specials"]["<eos>"] not in report["opening"][0][0]
    assert report["opening"][1][0] == ids_of(reference(published(name)), ["a\ufffdb"])[0]


@pytest.mark.parametrize("form", ["llama 2", "llama 2, newer"])
def test_a_continuation_gets_no_space_and_loses_none(trainhost, form):
    texts = ["the quick brown", "the qui", " brown", "\nck"]
    report = round_trip(trainhost, using(trainhost, trained(trainhost, form)), texts)
    assert [text.decode() for _, text in report["continuing"]] == texts
    assert report["continuing"][1][0] != report["opening"][1][0]


def test_marian_s_files(trainhost):
    from transformers import MarianTokenizer

    folder = marian_folder(trainhost, [">>de<<"])
    peer = MarianTokenizer.from_pretrained(folder)
    texts = [">>de<< the 12 lazy dogs", ">>xx<< the", "the >>de<<", "über", *HARD_TEXTS]
    report = round_trip(trainhost, using(trainhost, folder), texts, NAMES)
    assert [ids for ids, _ in report["opening"]] == peer(texts, add_special_tokens=False).input_ids
    assert report["opening"][0][1].decode() == texts[0]
    assert [report["specials"][name] for name in NAMES] == [-1, 0, 1, -1, peer.pad_token_id]


def test_a_run_needs_none_of_the_files_and_the_cache_follows_them(trainhost):
    folder = trainhost.path / "mödel folder"
    trained(trainhost, "llama 3").rename(trainhost.write(folder / "tokenizer.json", ""))
    first = ids_of(reference(folder), ["the lazy dogs"])
    run = trainhost.train(INSPECTOR, using(trainhost, folder))
    trained(trainhost, "llama 2").rename(folder / "tokenizer.json")
    second = ids_of(reference(folder), ["the lazy dogs"])
    assert tokenize(trainhost, using(trainhost, folder), ["the lazy dogs"]) == second != first
    shutil.rmtree(folder)
    assert [json.loads(trainhost("tokenize", run, stdin="the lazy dogs").stdout)] == first


SMALLEST = {"model": {"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": ["a a"]}}
SPLIT = {"type": "Split", "behavior": "Isolated"}


def changed(**changes):
    model = SMALLEST["model"] | changes.pop("model", {})
    return json.dumps({"model": model} | changes)


REFUSED = {
    "the normalizer 'Nmt' is not": changed(normalizer={"type": "Nmt"}),
    "the pre_tokenizer 'UnicodeScripts' is not": changed(pre_tokenizer={"type": "UnicodeScripts"}),
    "the decoder 'CTC' is not": changed(decoder={"type": "CTC"}),
    "the post_processor 'Other' is not": changed(post_processor={"type": "Other"}),
    "the model 'WordLevel' is not": changed(model={"type": "WordLevel"}),
    "'dropout' is not": changed(model={"dropout": 0.1}),
    "expression '[b]]' is not": changed(pre_tokenizer=SPLIT | {"pattern": {"Regex": "[a[b]]"}}),
    "expression '(' is invalid": changed(pre_tokenizer=SPLIT | {"pattern": {"Regex": "("}}),
    "merge 1 needs the token 'b'": changed(model={"merges": ["a b"]}),
    "the id of 'a' is not a number from 0": changed(model={"vocab": {"a": 2**40}}),
    "a value is malformed": changed(model={"fuse_unk": "yes"}),
    "tokenizer.json is cut short": changed()[:-5],
    "the limit of 256 levels": "[" * 1_000_000,
    "run git lfs pull": "version https://git-lfs.github.com/spec/v1",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_is_refused_by_name(trainhost, cause):
    path = trainhost.write("tokenizer.json", REFUSED[cause])
    message = trainhost.refuses(INSPECTOR, using(trainhost, path))
    assert cause in message and str(path) in message


def test_a_folder_of_other_files_is_refused_with_the_remedy(trainhost):
    folder = trainhost.write("old/tokenizer.model", "a\n").parent
    assert "save_pretrained" in trainhost.refuses(INSPECTOR, using(trainhost, folder))


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_file_is_taken_or_refused(trainhost, pytestconfig, form):
    path = trained(trainhost, form)
    whole, dice = json.loads(path.read_text()), random.Random(form)
    command = "tokenize", trainhost.write("exp.toml", INSPECTOR), *settings(using(trainhost, path))
    outcomes = set()
    for _ in range(max(pytestconfig.getoption("mutations") // 5, 8)):
        path.write_text(json.dumps(mutated(whole, dice)))
        outcomes.add(outcome(trainhost, *command, stdin="\n".join(HARD_TEXTS[:4])))
    assert 2 in outcomes
