"""The generation engine: continuous batching, the KV cache, and packed or quantised weights."""

import json
import random
from pathlib import Path

import pytest
from harness import DEVICE, ROOT, Workspace, settings
from tiny import CONFIG, compile_plugin, sentences, write_corpus

on_the_cpu = pytest.mark.skipif(DEVICE == "cuda", reason="it tests the CPU's kernels or memory")
SEARCHES = {
    "greedy": ["--no-repeat-ngram-size", 4],
    "beam": ["--beam", 3, "--n-best", 2],
    "samples": ["--temperature", 1, "--n-best", 3, "--stop", "dog"],
}


def prompts(count):
    """Many start alike, and some are the same."""
    dice = random.Random(1)
    starts = ["", "the quick cat sees ", "the quick cat sees a lazy dog "]
    return [dice.choice(starts) + dice.choice(["a", "an", "bird e", "the "]) for _ in range(count)]


def generate(trainhost, run, lines, *flags):
    stdin = "".join(json.dumps(line) + "\n" for line in lines)
    printed = trainhost("generate", run, "--jsonl", "--logprobs", *flags, stdin=stdin).stdout
    return [json.loads(line) for line in printed.splitlines()]


def assert_same(found, expected):
    """To the bit on a CPU. A GPU's rounding depends on the batch's shape."""
    if DEVICE != "cuda":
        assert found == expected
    assert [each["tokens"] for each in found] == [each["tokens"] for each in expected]
    for one, other in zip(found, expected, strict=True):
        assert one["logprobs"] == pytest.approx(other["logprobs"], abs=1e-4)


@pytest.fixture(scope="module")
def talker(tmp_path_factory):
    """Its texts end after any number of tokens."""
    trainhost = Workspace(tmp_path_factory.mktemp("talker"))
    write_corpus(trainhost)
    trainhost.write("train.txt", sentences(400, seed=1))
    changes = {"model.preset": "llama", "model.width": 64, "model.heads": 4, "model.kv_heads": 2}
    changes |= {"model.sliding_window": 24, "model.full_attention_layers": [0]}
    return trainhost.train(CONFIG, changes | {"task.clm.packing": "documents", "train.steps": 80})


@pytest.mark.parametrize("search", SEARCHES)
def test_a_result_depends_on_neither_its_neighbours_nor_the_cache(trainhost, talker, search):
    flags = *SEARCHES[search], "--max-tokens", 45  # Some go on beyond the context.
    alone = generate(trainhost, talker, prompts(24), *flags, "--batch-size", 1)
    assert len({len(each["tokens"]) for each in alone}) > 1
    for more in [["--batch-size", 5], [], settings({"generate.cache_mb": 0.3})]:
        assert_same(generate(trainhost, talker, prompts(24), *flags, *more), alone)


def test_a_hypothesis_says_why_it_ended(trainhost, talker):
    found = generate(trainhost, talker, prompts(60), *SEARCHES["samples"], "--max-tokens", 12)
    reasons = set()
    for each in (hypothesis for line in found for hypothesis in line["hypotheses"]):
        has_end_token = len(each["logprobs"]) == len(each["tokens"]) + 1
        is_stopped = bytes(each["tokens"]).endswith(b"dog")
        assert each["finish_reason"] == ("stop" if has_end_token or is_stopped else "length")
        assert each["score"] == pytest.approx(sum(each["logprobs"]) / len(each["logprobs"]))
        reasons.add((has_end_token, is_stopped))
    assert len(reasons) == 3


def test_too_small_a_cache_is_an_error_after_the_earlier_answers(trainhost, talker):
    flags = *settings({"generate.cache_mb": 0.01}), "--max-tokens"  # That is 15 tokens.
    result = trainhost("generate", talker, *flags, 2, stdin=f"a\n{'a' * 30}\n", code=2)
    assert result.stdout.count("\n") == 1 and "generate.cache_mb is 0.01" in result.stderr
    growing = trainhost("generate", talker, *flags, 30, "--beam", 8, "--prompt", "a", code=2).stderr
    assert "in each of 8 rows" in growing and "generate.cache_mb" in growing


@pytest.mark.parametrize("flags", [[], ["--beam", 2], ["--temperature", 1e-45]])
def test_a_text_ends_once_every_token_is_banned(trainhost, flags):
    trainhost.write("train.txt", "abc\n")
    trainhost.write("valid.txt", "abc\n")
    changes = {"tokenizer.plugin": "char", "task.clm.packing": "documents"}
    run = trainhost.train(CONFIG, changes)
    (found,) = generate(trainhost, run, ["a"], "--no-repeat-ngram-size", 1, *flags)
    assert found["text"].startswith("bc") and found["finish_reason"] == "stop"


@on_the_cpu
def test_the_cache_s_memory_follows_the_live_tokens(trainhost):
    write_corpus(trainhost)
    wide_heads = {"model.heads": 32, "model.head_size": 256, "model.layers": 1}
    run = trainhost.train(CONFIG, wide_heads | {"train.steps": 0})
    token = 2 * 32 * 256 * 4

    def peak(lines):
        # The usage that wait4 reports would count this process's own memory.
        with trainhost.start("generate", run, "--batch-size", 32, "--max-tokens", 8) as process:
            process.stdin.write("".join(f"{line}\n" for line in lines).encode())
            process.stdin.flush()
            assert all(process.stdout.readline() for _ in lines)
            status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    different = [f"{i:03}"[::-1] + "x" * 45 for i in range(320)]
    few = peak(different[:96])
    assert peak(different) - few < 32 * 56 * token  # Keeping them all would take seven times that.
    assert few - peak(different[:1] * 96) > 24 * 48 * token  # They share their prompt.


@pytest.mark.parametrize("search", SEARCHES)
def test_a_decoder_of_the_released_abi_gives_the_text_of_the_whole_model(trainhost, search):
    write_corpus(trainhost)
    released = ROOT / "tests/plugin_api/abi-1.0"
    found = []
    for source in (ROOT / "plugin_api/examples/bigram.c", ROOT / "tests/host/cached_bigram.c"):
        plugin = compile_plugin(source, trainhost.path / f"{source.stem}.so", include=released)
        changes = {"model": {"plugin": str(plugin)}, "optimizer.lr": 0.5}
        run = trainhost.train(CONFIG, changes, name=source.stem)
        flags = *SEARCHES[search], "--max-tokens", 40, "--batch-size", 5
        found.append(generate(trainhost, run, prompts(12), *flags))
    assert found[0] == found[1]
    refusal = trainhost("generate", run, "--quantize", "int8", "--prompt", "a", code=2).stderr
    assert "cannot quantise" in refusal


@pytest.mark.parametrize("changes", [{}, {"train.average": 0.5}, {"model.lora_rank": 2}])
def test_samples_in_training_come_from_the_latest_weights(trainhost, changes):
    write_corpus(trainhost)
    changes = changes | {"task.clm.eval.samples": 2, "optimizer.lr": 0.05}

    def last_samples(every):
        run = trainhost.train(CONFIG, changes | {"eval.every": every}, name=f"every-{every}")
        return (run.path / "samples.jsonl").read_text().splitlines()[-2:]

    assert last_samples(3) == last_samples(0)


@on_the_cpu
def test_int8_changes_the_loss_and_the_scores_a_little(trainhost, talker):
    def loss(*flags):
        return json.loads(trainhost("eval", talker, *flags).stdout)["valid/clm/loss"]

    def score(*flags):
        return generate(trainhost, talker, ["the qui"], "--max-tokens", 3, *flags)[0]["score"]

    for measure, tolerance in [(loss, 0.01), (score, 0.1)]:
        assert measure() != measure("--quantize", "int8") == pytest.approx(measure(), rel=tolerance)
    assert "int8" in trainhost("generate", talker, "--quantize", "q4", code=2).stderr


@on_the_cpu
def test_a_task_generates_in_int8_but_trains_and_is_scored_exactly(trainhost):
    write_corpus(trainhost)
    task = {"from": "en", "to": "de", "batch_size": 8, "temperature": 1, "max_ratio": 1}
    changes = {"model.plugin": "transformer", "data.lines.lang": "en", "train.steps": 4}
    changes |= {"task.back_translation": task, "model.context": 128}
    int8 = changes | {"task.back_translation.quantize": "int8"}
    exact, rounded = trainhost.train(CONFIG, changes, name="exact"), trainhost.train(CONFIG, int8)
    assert exact.series("train/clm/loss")[1] == rounded.series("train/clm/loss")[1]
    assert exact.series("train/loss") != rounded.series("train/loss")
    loss = json.loads(trainhost("eval", rounded).stdout)["valid/clm/loss"]
    assert loss == rounded.last("valid/clm/loss")

    sharded = trainhost.write("sharded.toml", CONFIG), *settings(int8 | {"parallel.zero": 3})
    assert "quantize needs" in trainhost("check", *sharded, "--nproc", 2, code=2).stderr

    trainhost.train(CONFIG, int8, "--stop-after", 2, name="resumed")
    resumed = trainhost.train(CONFIG, int8, name="resumed")
    assert resumed.series("train/loss") == rounded.series("train/loss")
