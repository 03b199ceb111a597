"""What the tasks feed a model whose tokenizer has conventions of its own, and completions."""

import json

import pytest
from harness import corpus
from plugins.tokenizers.pretrained import GERMAN, marian_folder, published, reference

from plugins.tasks import toys

BERT, GPT2 = "google-bert/bert-base-uncased", "distilbert/distilgpt2"
TEXT = "A man rides a unicycle."
NONE = -1


class Recorder:
    """A step on one record by the model in recorder.cpp, which shows its sequences."""

    def __init__(self, trainhost, tokenizer, data, task, options, context=64):
        self.trainhost, self.report = trainhost, trainhost.path / "report.jsonl"
        model = {"plugin": "recorder", "report": self.report, "context": context}
        self.tables = {"model": model, "data": {"all": data}}
        self.tables["task"] = {task: {"batch_size": 1} | options}
        if tokenizer:
            self.tables["tokenizer"] = {"plugin": "huggingface", "file": tokenizer}
        self.sequences = self.train(1)

    def train(self, steps):
        config = f"[run]\nthreads = 1\n[train]\nsteps = {steps}"
        self.run = self.trainhost.train(config, self.tables)
        return self.take()

    def take(self):
        lines = self.report.read_text().splitlines()
        self.report.unlink()
        return [json.loads(line) for line in lines]

    def prompt(self, text, *flags):
        self.trainhost("generate", self.run, "--prompt", text, "--max-tokens", 1, *flags)
        return [sequence["tokens"] for sequence in self.take()]


def text_data(trainhost, text=TEXT):
    return {"plugin": "text", "train": trainhost.write("train.txt", text)}


def pair_data(trainhost, source, target):
    files = {"en": trainhost.write("en", source), "de": trainhost.write("de", target)}
    return {"plugin": "parallel", "train": files}


@pytest.mark.parametrize("packing", ["documents", "windows"])
def test_mlm_starts_with_cls_and_never_hides_it(trainhost, packing):
    options = {"packing": packing, "rate": 1, "keep": 0, "replace": 0}
    [seen] = Recorder(trainhost, published(BERT), text_data(trainhost), "mlm", options).sequences
    peer = reference(published(BERT))
    assert seen["tokens"][0] == peer.token_to_id("[CLS]")
    assert set(seen["labels"]) == {NONE, *peer.encode(TEXT).ids[1:-1]}
    if packing == "documents":
        assert seen["labels"] == [NONE, *peer.encode(TEXT).ids[1:-1], NONE]


def test_a_pair_is_framed_as_bert_frames_it(trainhost):
    data = pair_data(trainhost, TEXT, "Ein Mann.")
    options = {"from": "en", "to": "de", "keep": 1, "replace": 0}
    [seen] = Recorder(trainhost, published(BERT), data, "mlm", options).sequences
    assert seen["tokens"] == reference(published(BERT)).encode(TEXT, "Ein Mann.").ids


def test_tags_follow_cls_in_every_part_of_a_long_sentence(trainhost):
    data = {"plugin": "conll", "train": trainhost.write("tags", "a O\nunicycle B\nfell O\n")}
    seen = Recorder(
        trainhost, published(BERT), data, "token_classification", {}, context=6
    ).sequences
    peer = reference(published(BERT))
    assert [each["tokens"] for each in seen] == [
        peer.encode(part).ids for part in ("a", "unicycle", "fell")
    ]
    assert [each["labels"][:3] for each in seen] == [[NONE, tag, NONE] for tag in (1, 0, 1)]


@pytest.mark.parametrize("name", [GPT2, "FacebookAI/roberta-base"])
@pytest.mark.parametrize("packing", ["documents", "windows"])
def test_clm_opens_a_text_as_transformers_does(trainhost, name, packing):
    recorder = Recorder(
        trainhost, published(name), text_data(trainhost), "clm", {"packing": packing}
    )
    ids = reference(published(name)).encode(TEXT).ids
    opened, end = (ids, 50256) if name == GPT2 else (ids[:-1], ids[-1])
    assert recorder.prompt(TEXT) == [opened]
    assert set(recorder.sequences[0]["labels"]) - {opened[0]} == {*opened[1:], end}
    if packing == "documents":
        assert recorder.sequences[0]["tokens"] == opened


def test_windows_have_the_ids_of_the_whole_file(trainhost):
    text = (corpus("tinyshakespeare") / "input.txt").read_text()[:100_000].replace("\n", " \n\n")
    ids = reference(published(GPT2)).encode(text.removesuffix("\n")).ids
    data = text_data(trainhost, text) | {"valid": "train.txt"}
    seen = Recorder(trainhost, published(GPT2), data, "clm", {}, context=4).sequences
    assert [token for window in seen[1:] for token in window["tokens"]] == ids


@pytest.mark.parametrize(
    ("codes", "source", "expected"),
    [
        ([], "the dogs", "the dogs"),
        ([">>de<<", ">>nl<<"], "the dogs", ">>de<< the dogs"),
        ([">>de<<", ">>nl<<"], ">>nl<< the dogs", ">>nl<< the dogs"),
    ],
    ids=["one target", "several", "the text's own code"],
)
def test_translation_feeds_marian_as_transformers_does(trainhost, codes, source, expected):
    from transformers import MarianTokenizer

    folder, target = marian_folder(trainhost, codes), GERMAN.splitlines()[3]
    peer = MarianTokenizer.from_pretrained(folder)
    wanted = peer(expected, text_target=target)
    assert wanted.labels != peer(target).input_ids
    data = pair_data(trainhost, source, target)
    recorder = Recorder(trainhost, folder, data, "translation", {"from": "en", "to": "de"})
    encoder, decoder = recorder.sequences
    assert (encoder["tokens"], decoder["labels"]) == (wanted.input_ids, wanted.labels)
    assert decoder["tokens"] == [peer.pad_token_id, *wanted.labels[:-1]]
    assert recorder.prompt(source) == [wanted.input_ids, [peer.pad_token_id]]
    assert len(recorder.run.weights()["table"]) == len(peer)


COMPLETIONS = {"plugin": "jsonl", "columns": ["prompt", "completion"]}


def test_only_the_completion_has_labels(trainhost):
    line = json.dumps({"q": "Two and two?", "a": [" Four."]})
    data = COMPLETIONS | {"train": trainhost.write("a.jsonl", line), "field": ["q", "a.0"]}
    recorder = Recorder(trainhost, published(GPT2), data, "clm", {"packing": "completions"})
    peer = reference(published(GPT2))
    prompt, completion = peer.encode("Two and two?").ids, peer.encode(" Four.").ids
    assert recorder.sequences[0]["tokens"] == prompt + completion
    assert recorder.sequences[0]["labels"] == [NONE] * (len(prompt) - 1) + completion + [50256]
    assert recorder.prompt("Two and two?") == [prompt]


def test_generate_completes_what_was_taught(trainhost):
    """With SentencePiece, which would put a space before a completion that stood alone."""
    answers = {f"{letter} is": f" {letter.upper()}{letter}" for letter in toys.LETTERS}
    rows = [{"prompt": prompt, "completion": answer} for prompt, answer in answers.items()]
    rows.append({"prompt": "q r s " * 40, "completion": "u v w " * 40})
    path = trainhost.write("a.jsonl", toys.lines(map(json.dumps, rows)))
    data = {"all": COMPLETIONS | {"train": path, "valid": path}}
    tokenizer = {"plugin": "sentencepiece", "vocab_size": 290}
    config = toys.config("gpt", data, {"clm": {"packing": "completions"}}, 150, tokenizer=tokenizer)
    run = trainhost.train(config)
    assert "dropped: longer than the context" in run.stderr
    assert run.last("valid/clm/examples") == len(rows)
    written = trainhost("generate", run, stdin=toys.lines(answers)).stdout
    assert written == toys.lines(answers.values())
    assert "only prompt, completion. Set the task's packing" in trainhost.refuses(
        config, {"task.clm.packing": "windows"}
    )
