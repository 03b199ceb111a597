import json
import os
import subprocess
import sys

import numpy as np
import pytest
from harness import BINARY, settings
from tiny import CONFIG, SCRIPTED, assert_bit_equal, sentences

TOKENS = {"data.lines": {"plugin": "tokens", "train": "ids.bin", "valid": 0.25}}


def trained_on(trainhost, changes):
    """The records of each step."""
    trainhost.train(SCRIPTED, changes | {"task.scripted.diary": "diary"})
    steps = {}
    for line in (trainhost.path / "diary").read_text().splitlines():
        step, text = line.split(" ", 1)
        steps.setdefault(int(step), []).append(text)
    return steps


def numbered(start, stop):
    return [f"{number:03}" for number in range(start, stop)]


def test_each_record_of_several_files_comes_once_in_an_epoch(trainhost):
    for part in range(5):
        trainhost.write(f"[data]/part-{part}.txt", "\n".join(numbered(0, 101)[part::5]))
    steps = trained_on(trainhost, {"data.lines.train": "[data]/part-*.txt", "train.epochs": 2})
    assert len(steps) == 51
    records = [text for batch in steps.values() for text in batch]
    assert sorted(records[:101]) == sorted(records[101:202]) == numbered(0, 101)
    assert records[:101] != records[101:202]


@pytest.mark.parametrize("valid, test", [(20, 10), (0.2, 0.1), (20, 0.1)])
def test_splits_are_cut_off_the_end_of_train(trainhost, valid, test):
    trainhost.write("train.txt", "\n".join(numbered(0, 100)))
    changes = {"data.lines.valid": valid, "data.lines.test": test, "train.epochs": 1}
    steps = trained_on(trainhost, changes)
    assert sorted({text for batch in steps.values() for text in batch}) == numbered(0, 70)
    for split, examples in (("valid", 20), ("test", 10)):
        scores = json.loads(trainhost("eval", "runs/run", "--split", split).stdout)
        assert scores[f"{split}/scripted/examples"] == examples


def test_a_blend_draws_by_weight_and_counts_each_datasets_tokens(trainhost):
    trainhost.write("train.txt", "a\n" * 10)
    trainhost.write("other.txt", "bb\n" * 10)
    changes = {"data.other": {"plugin": "text", "train": "other.txt"}}
    changes |= {"task.scripted.data": {"lines": 3, "other": [[5, 1], [6, 0]]}}
    steps = trained_on(trainhost, changes)
    assert [batch.count("bb") for batch in steps.values()] == [1] * 5 + [0] * 5
    run = trainhost.train(SCRIPTED, changes)
    assert (run.last("data/lines/tokens"), run.last("data/other/tokens")) == (35, 10)


def test_what_is_left_out_of_training_is_counted_and_evaluation_keeps_it(trainhost):
    trainhost.write("train.txt", "short\n\n  \nmuch too long\nfine\n")
    changes = {"data.lines.max_length": 5, "data.lines.valid": "train.txt"}
    run = trainhost.train(CONFIG, changes | {"task.clm.packing": "documents"})
    assert "data.lines.train: left out 2 blank, 1 longer than max_length" in run.stderr
    assert run.last("valid/clm/examples") == 3
    message = trainhost.refuses(
        CONFIG, {"data.lines.max_length": 1, "task.clm.packing": "documents"}
    )
    assert "no usable record: 2 blank, 3 longer than max_length" in message


def test_windows_score_every_token_of_the_text_once(trainhost):
    text = sentences(1000, seed=4) + "\n\nlast"
    trainhost.write("valid.txt", text)
    run = trainhost.train(CONFIG, {"train.steps": 1})
    assert run.last("valid/clm/tokens") == len(text)  # All but the first, and the end token.


def test_the_length_may_be_given_in_tokens(trainhost):
    run = trainhost.train(CONFIG, {"train.tokens": 2000})
    assert (run.metrics[-1]["step"], run.last("train/tokens")) == (8, 8 * 4 * 64)


def test_the_cache_is_reused_until_the_corpus_or_the_tokenizer_changes(trainhost):
    def entries():
        folders = (trainhost.path / "cache").glob("**/corpus.json")
        return {path: path.stat().st_mtime_ns for path in folders}

    first = trainhost.train(CONFIG, name="first")
    cached = entries()
    assert_bit_equal(trainhost.train(CONFIG, name="same").weights(), first.weights())
    assert entries() == cached

    for path in cached:
        os.truncate(path.with_name("0.data"), 10)
    assert_bit_equal(trainhost.train(CONFIG, name="mended").weights(), first.weights())

    path = trainhost.path / "valid.txt"
    before = path.stat()
    path.write_text(path.read_text().upper())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (
        trainhost.train(CONFIG, name="edited").last("valid/clm/loss")
        > first.last("valid/clm/loss") + 1
    )

    char = trainhost.train(CONFIG, {"tokenizer.plugin": "char"}, name="char")
    assert "tokens that the tokenizer does not know" in char.stderr
    assert len(entries()) == len(cached) + 3


def test_large_ids_read_back_and_one_beyond_the_vocabulary_is_refused(trainhost):
    np.array([70000, 5, 69999] * 100, dtype="<u4").tofile(trainhost.path / "ids.bin")
    changes = TOKENS | {"data.lines.dtype": "uint32", "data.lines.eos_id": 0, "model.context": 8}
    message = trainhost.refuses(CONFIG, changes | {"data.lines.vocab_size": 70000})
    assert "token id 70000 at byte 0, beyond the vocabulary" in message
    changes |= {
        "optimizer.lr": 0.03,
        "data.lines.vocab_size": 70001,
        "train.steps": 40,
        "model.tied": False,
    }
    run = trainhost.train(CONFIG, changes)
    assert trainhost("generate", run, "--max-tokens", 2, stdin="5").stdout.split() == [
        "69999",
        "70000",
    ]


def test_token_files_need_a_vocabulary(trainhost):
    np.arange(100, dtype="<u2").tofile(trainhost.path / "ids.bin")
    assert "needs a [tokenizer], or vocab_size and eos_id" in trainhost.refuses(CONFIG, TOKENS)


# A child's peak includes its parent's, so the parent must be smaller than pytest.
PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_memory_does_not_grow_with_the_corpus(trainhost):
    def peak_kilobytes(megabytes, packing):
        block = sentences(1000, seed=5)
        trainhost.write("train.txt", block * (megabytes * 10**6 // len(block)))
        changes = {"task.clm.packing": packing, "run.dir": f"{packing}-{megabytes}"}
        command = BINARY, "run", trainhost.write("exp.toml", CONFIG), *settings(changes)
        measured = sys.executable, "-c", PRINT_PEAK, *command
        return int(subprocess.check_output(measured, cwd=trainhost.path, env=trainhost.env))

    for packing in ("windows", "documents"):
        assert peak_kilobytes(24, packing) - peak_kilobytes(6, packing) < 6000


def test_tokenize_and_decode_reverse_each_other_and_special_tokens_stay_text(trainhost):
    text = "héllo\tworld\n\n<eos>\n"
    config = trainhost.write("exp.toml", CONFIG)
    ids = trainhost("tokenize", config, stdin=text).stdout
    assert [json.loads(line) for line in ids.splitlines()] == [
        list(line.encode()) for line in text.splitlines()
    ]
    assert trainhost("tokenize", trainhost.train(CONFIG), "--decode", stdin=ids).stdout == text
    assert "line 2" in trainhost("tokenize", config, "--decode", stdin="[1]\n[999]", code=2).stderr


def test_a_length_in_tokens_is_refused_for_a_task_that_sits_out_steps(trainhost):
    message = trainhost.refuses(CONFIG, {"train.tokens": 2000, "task.clm.start_step": 5})
    assert "train.tokens cannot be used, since [task.clm] sits out some steps" in message


def test_data_that_serves_no_direction_is_not_ignored(trainhost):
    german = {"plugin": "text", "train": "train.txt", "lang": "de"}
    changes = {"data.lines.lang": "en", "data.german": german, "task.clm.langs": "en"}
    message = trainhost.refuses(CONFIG, changes | {"task.clm.data": ["lines", "german"]})
    assert "names 'german', which has none of the task's directions" in message
    run = trainhost.train(CONFIG, changes | {"data.lines.valid": {"fr": "valid.txt"}})
    assert "task.clm does not score data.lines.valid" in run.stderr
