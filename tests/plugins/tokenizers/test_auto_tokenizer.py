"""A folder's settings and older files, and patterns, against AutoTokenizer and `tokenizers`."""

import functools
import json

import pytest
from huggingface.random_models import tokenizer_of
from plugins.datasets.inspector import INSPECTOR, SENTENCES
from plugins.tokenizers.pretrained import HARD_TEXTS, ids_of, marian_folder, published, using
from plugins.tokenizers.round_trip import round_trip
from tokenizers import Regex, Tokenizer, implementations, models, normalizers, pre_tokenizers

PARSE = {"tokenizer.special_tokens": "parse"}
TEXTS = [
    *HARD_TEXTS,
    "The Quick Föxes 中文",
    " the lazy dogs",
    "<s>the</s> quick<unk> [CLS] brown[SEP][MASK] <mask> over<|endoftext|> <pad>",
    "a <new> b<NEW>c <extra>the <image> jumpy <|padding|> [PAD] ▁<PRE>",
]


@functools.cache
def pipeline_text(kind):
    corpus = [SENTENCES, *TEXTS[-4:-2], HARD_TEXTS[2]]
    if kind == "wordpiece":
        made = implementations.BertWordPieceTokenizer(lowercase=False)
        specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    elif kind == "bytes":
        made = implementations.ByteLevelBPETokenizer()
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>", "<|padding|>"]
    else:
        made = implementations.SentencePieceBPETokenizer()
        specials = ["<unk>", "<s>", "</s>"]
    made.train_from_iterator(corpus, 330, 1, show_progress=False, special_tokens=specials)
    return made.to_str()


def folder_with(trainhost, kind, settings, files):
    """`kind` is that of a tokenizer.json, or with " files" after it, of the older files."""
    pipeline = json.loads(pipeline_text(kind.removesuffix(" files")))
    model = pipeline["model"]
    if kind == "wordpiece files":
        files = files | {"vocab.txt": "".join(f"{token}\n" for token in model["vocab"])}
    elif kind == "bytes files":
        merges = "".join(f"{left} {right}\n" for left, right in model["merges"])
        files = files | {"vocab.json": model["vocab"], "merges.txt": f"#version: 0.2\n{merges}"}
    else:
        files = files | {"tokenizer.json": pipeline}
    for name, content in (files | {"tokenizer_config.json": settings}).items():
        text = content if isinstance(content, str) else json.dumps(content)
        trainhost.write(f"folder/{name}", text)
    return trainhost.path / "folder"


def assert_as_auto_tokenizer(trainhost, folder):
    from transformers import AutoTokenizer

    peer = AutoTokenizer.from_pretrained(folder)
    report = round_trip(trainhost, using(trainhost, folder) | PARSE, TEXTS, ["<bos>", "<eos>"])
    assert [ids for ids, _ in report["opening"]] == peer(TEXTS, add_special_tokens=False).input_ids
    assert report["size"] == len(peer)
    begin, end = report["specials"]["<bos>"], report["specials"]["<eos>"]
    assert peer("").input_ids in ([[], [end]] if begin < 0 else [[begin], [begin, end]])
    return report, peer


def named(name, **settings):
    return {"tokenizer_class": f"{name}Tokenizer"} | settings


def family(model_type, **more):
    return {"config.json": {"model_type": model_type} | more}


LISTED = {
    "900": {"content": "<new>", "lstrip": True, "normalized": False},
    "901": {"content": "jumpy", "single_word": True},
    "902": {"content": "<extra>", "special": True},
}
OLDER = {
    "added_tokens.json": {"<extra>": 901, "<new>": 900},
    "special_tokens_map.json": {
        "pad_token": {"content": "<image>", "rstrip": True},
        "additional_special_tokens": ["<extra>"],
    },
}
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast"}
FOLDERS = {
    "the family's class": ("wordpiece", {}, family("bert")),
    "config.json's class": ("wordpiece", {}, family("roberta", tokenizer_class="BertTokenizer")),
    "cased": ("wordpiece", named("Bert", do_lower_case=False, strip_accents=True), {}),
    "accents": (
        "wordpiece",
        named("DistilBert", strip_accents=False, tokenize_chinese_chars=False),
        {},
    ),
    "vocab.txt": ("wordpiece files", {"do_lower_case": False}, family("bert") | OLDER),
    "merges.txt": ("bytes files", {"add_bos_token": True}, family("gpt2")),
    "prefix space": ("bytes", named("GPT2", add_prefix_space=True, add_bos_token=True), {}),
    "roberta": ("bytes", named("Roberta", added_tokens_decoder=LISTED), OLDER),
    "neox": ("bytes", {"image_token": "<image>"}, family("gpt_neox")),
    "qwen": ("bytes", named("Qwen2", extra_special_tokens={"a_token": "<extra>"}), {}),
    "misnamed llama": ("bytes", named("Llama"), family("llama")),
    "plain": ("bytes", PLAIN | {"added_tokens_decoder": LISTED, "add_prefix_space": True}, {}),
    "plain, older files": ("pieces", PLAIN | {"pad_token": "[PAD]"}, OLDER),
    "llama": ("pieces", named("Llama", additional_special_tokens=["<extra>"]), {}),
    "legacy": ("pieces", named("Llama", legacy=True, pad_token="[PAD]"), {}),
    "qwen2 whatever it names": ("bytes", PLAIN, family("qwen2")),
    "phi3 whatever it names": ("bytes", named("GPT2", add_prefix_space=True), family("phi3")),
    "bart": ("bytes", named("Bart"), {}),
    "no prefix space": ("pieces", named("Llama", add_prefix_space=False), {}),
}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_gives_the_ids_of_auto_tokenizer(trainhost, name):
    assert_as_auto_tokenizer(trainhost, folder_with(trainhost, *FOLDERS[name]))


@pytest.mark.parametrize("name", ["google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_published_folder(trainhost, name):
    assert_as_auto_tokenizer(trainhost, published(name))


@pytest.mark.parametrize("name", ["Gemma", "Nllb", "M2M100"])
def test_a_folder_that_the_class_saved(trainhost, name):
    folder = trainhost.path / "folder"
    folder.mkdir()
    tokenizer_of(name, folder).save_pretrained(folder)
    assert_as_auto_tokenizer(trainhost, folder)


def test_marian_s_folder(trainhost):
    folder = marian_folder(trainhost, [">>de<<"])
    trainhost.write("marian/tokenizer_config.json", '{"additional_special_tokens": ["<extra>"]}')
    assert_as_auto_tokenizer(trainhost, folder)


def test_a_vocab_txt_from_windows_is_the_clean_one(trainhost):
    folder = folder_with(trainhost, "wordpiece files", {}, family("bert"))
    clean, _ = assert_as_auto_tokenizer(trainhost, folder)
    path = folder / "vocab.txt"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    again = round_trip(trainhost, using(trainhost, folder) | PARSE, TEXTS)
    assert (again["opening"], again["size"]) == (clean["opening"], clean["size"])


def test_what_is_not_implemented_is_refused_by_name(trainhost):
    for cause, settings in {
        "'BertJapaneseTokenizer'": named("BertJapanese"),
        "'GPT2Tokenizer'": named("GPT2"),
        "'auto_map'": {"auto_map": {"AutoTokenizer": ["own.Tokenizer", None]}},
        "'fix_mistral_regex'": {"fix_mistral_regex": True},
    }.items():
        folder = folder_with(trainhost, "wordpiece", settings, {})
        assert cause in trainhost.refuses(INSPECTOR, using(trainhost, folder))


def test_the_file_of_a_class_that_is_not_implemented_can_be_named(trainhost):
    path = folder_with(trainhost, "wordpiece", named("BertJapanese"), {}) / "tokenizer.json"
    report = round_trip(trainhost, using(trainhost, path) | PARSE, TEXTS)
    assert [ids for ids, _ in report["opening"]] == ids_of(Tokenizer.from_file(str(path)), TEXTS)


def marking(pattern):
    """A tokenizer whose ids show where the pattern matches."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    made = Tokenizer(models.BPE({letter: id_ for id_, letter in enumerate(letters)}, []))
    made.normalizer = normalizers.Replace(Regex(pattern), "|")
    made.pre_tokenizer = pre_tokenizers.ByteLevel(False, use_regex=False)
    return made


@pytest.mark.parametrize(
    "pattern",
    [
        r"\p{Han}+|\p{Katakana}|[\p{Arabic}\p{Devanagari}]",
        r"\P{^Hiragana}|\p{Common}{2}",
        r"\w{2}",
        r"[\w-]{2,}?|\W\d",
        r"\b.\B",
        r"(?i:'s|[lt])|\v|\u00e9|\x41|a{x|\s$",
    ],
)
def test_a_pattern_has_oniguruma_s_classes(trainhost, pattern):
    texts = [*HARD_TEXTS, "中。ーカ゛あ、किं।، a²b ½ x‿y ⅧⅧ ⒶⒶ 'ſ a{x \v\n\x85é A\n"]
    peer = marking(pattern)
    path = trainhost.write("made.json", peer.to_str())
    report = round_trip(trainhost, using(trainhost, path), texts)
    assert [ids for ids, _ in report["opening"]] == ids_of(peer, texts)


def test_a_pattern_that_pcre2_reads_otherwise_is_refused(trainhost):
    for pattern in [r"\h", "a{2}?", "a(?i)b|c", "(?i:ss)", r"(?i)\p{Lu}", "[[:alpha:]]", r"\y"]:
        path = trainhost.write("made.json", marking(pattern).to_str())
        assert "form of regular expression" in trainhost.refuses(INSPECTOR, using(trainhost, path))
