import json

import pytest
from harness import ROOT, Workspace
from tiny import CONFIG, write_corpus

VERSE = "one two three four\nfive six seven eight\n"


@pytest.fixture(scope="module")
def reciter(tmp_path_factory):
    """A run that knows VERSE by heart, and has a context of 32 bytes."""
    trainhost = Workspace(tmp_path_factory.mktemp("reciter"))
    write_corpus(trainhost)
    trainhost.write("train.txt", VERSE * 200)
    changes = {
        "train.steps": 400,
        "optimizer.lr": 3e-3,  # At the default, whether it learns depends on seed and rounding.
        "model.context": 32,
        "model.heads": 4,
        "model.width": 64,
        "schedule.kind": "cosine",
    }
    return trainhost.train(
        CONFIG, changes | {"task.clm.batch_size": 8, "model.positions": "rotary"}
    )


def test_one_line_out_for_each_line_in(trainhost, reciter):
    lines = ["one two", "", "three four", "x" * 50 + " seven eight one two three f", "five six"]
    command = "generate", reciter, "--max-tokens", 6
    result = trainhost(*command, "--truncate", stdin="\r\n".join(lines))
    outputs = result.stdout.split("\n")[:-1]
    assert len(outputs) == 5
    assert (outputs[0], outputs[2], outputs[4]) == (" three", "\\nfive ", " seven")
    assert "line 4: cut: longer than the context" in result.stderr

    refused = trainhost(*command, stdin="\r\n".join(lines), code=2)
    assert "line 4: longer than the context" in refused.stderr and "--truncate" in refused.stderr
    assert refused.stdout.split("\n")[:-1] == outputs[:3]


def test_text_goes_on_beyond_the_context(trainhost, reciter):
    text = trainhost("generate", reciter, "--prompt", "one t", "--max-tokens", 150).stdout
    assert "one t" + text == (VERSE * 5)[:155] + "\n"


def test_jsonl_carries_line_breaks_both_ways(trainhost, reciter):
    lines = json.dumps("four\nfi") + "\n" + json.dumps({"text": "three fo"}) + "\n"
    printed = trainhost("generate", reciter, "--jsonl", "--max-tokens", 5, stdin=lines).stdout
    assert [json.loads(line)["text"] for line in printed.splitlines()] == ["ve si", "ur\nfi"]


@pytest.mark.parametrize("flags", [[], ["--beam", 3], ["--temperature", 3, "--top-k", 5]])
def test_the_batch_size_changes_nothing(trainhost, reciter, flags):
    prompts = "".join(VERSE.replace("\n", " ")[i : i + 3 + i % 9] + "\n" for i in range(30))
    one, many = (
        trainhost("generate", reciter, *flags, "--max-tokens", 12, "--batch-size", n, stdin=prompts)
        for n in (1, 64)
    )
    assert one.stdout == many.stdout


def test_samples_depend_on_the_seed_and_narrow_down_to_greedy(trainhost, reciter):
    def sample(*flags):
        return trainhost("generate", reciter, "--max-tokens", 20, *flags, stdin="one\n" * 2).stdout

    hot = sample("--temperature", 5)
    assert hot == sample("--temperature", 5) != sample("--temperature", 5, "--seed", 2)
    assert len(set(hot.split("\n")[:-1])) == 2
    assert sample() == sample("--temperature", 5, "--top-k", 1) == sample("--top-p", 0.01) != hot


def test_n_best_beams_come_best_first(trainhost, reciter):
    flags = ["--beam", 4, "--n-best", 3, "--jsonl", "--max-tokens", 4, "--prompt", "one two t"]
    found = json.loads(trainhost("generate", reciter, *flags).stdout)["hypotheses"]
    assert found[0]["text"] == "hree" and len({each["text"] for each in found}) == 3
    assert found[0]["score"] > found[1]["score"] >= found[2]["score"]
    assert "--beam" in trainhost("generate", reciter, "--beam", 2, "--top-k", 2, code=2).stderr


def test_the_quickstart_learns_and_ends_with_a_sample(trainhost):
    run = trainhost.train(ROOT / "configs/quickstart.toml", {"train.steps": 60})
    assert run.last("valid/clm/loss") < 4
    sample = json.loads((run.path / "samples.jsonl").read_text().splitlines()[-1])
    assert sample["step"] == 60 and sample["text"].split()[0] in run.stderr


def test_a_prompt_may_end_with_a_line_break(trainhost):
    trainhost.write("train.txt", VERSE * 200)
    changes = {"tokenizer": {"plugin": "sentencepiece", "vocab_size": 300}, "train.steps": 100}
    run = trainhost.train(CONFIG, changes | {"model.context": 16, "model.positions": "rotary"})
    for prompt, rest in (("three four\n", "five"), ("one two", " three")):
        assert trainhost("generate", run, "--prompt", prompt).stdout.startswith(rest)


def test_a_translator_shows_its_answers_and_outlives_its_frozen_model(trainhost):
    config = """
        [data.pairs]
        plugin = "parallel"
        train = {en = "train.txt", de = "train.txt"}
        valid = {en = "valid.txt", de = "valid.txt"}
        [model]
        plugin = "transformer"
        layers = 1
        width = 16
        [task.translation]
        pairs = ["en-de"]
        eval.samples = 1
        [train]
        steps = 1
        """
    reverse = trainhost.train(config, {"tokenizer.plugin": "char"}, name="reverse")
    first_line = (trainhost.path / "valid.txt").read_text().splitlines()[0]
    assert f"source: {first_line}" in reverse.stderr

    task = {"pairs": ["en-de"], "generator": "reverse", "batch_size": 2, "eval.max_examples": 0}
    changes = {"frozen.reverse.init": reverse.path, "task.back_translation": task}
    run = trainhost.train(config, changes)
    reverse.path.rename(trainhost.path / "gone")
    result = trainhost("generate", run, stdin="a cat\n")
    assert result.stdout.count("\n") == 1 and "frozen.reverse.init cannot be read" in result.stderr
