"""The C and Rust examples, built outside the tree with a bare compiler, and named in a config."""

import json
import math
import os
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from harness import ROOT, settings
from parallel import meshes
from tiny import CONFIG, assert_bit_equal, compile_plugin, largest_difference, write_corpus

SGD = {"optimizer.plugin": "sgd", "optimizer.lr": 0.1}


@pytest.fixture
def example(trainhost):
    write_corpus(trainhost)

    def build(name):
        source = shutil.copy(ROOT / f"plugin_api/examples/{name}.c", trainhost.path)
        return compile_plugin(source, trainhost.path / f"{name}.so", "-pedantic", "-Werror").name

    return build


@pytest.mark.parametrize("compiler, standard", [("cc", "c99"), ("c++", "c++11")])
def test_each_c_header_stands_alone(compiler, standard):
    include = ROOT / "plugin_api/include"
    flags = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-fsyntax-only"]
    for header in include.glob("trainhost/*.h"):
        command = [compiler, f"-std={standard}", *flags, "-I", include, "-x", standard[:-2], "-"]
        result = subprocess.run(command, input=f"#include <trainhost/{header.name}>", text=True)
        assert result.returncode == 0, header.name


def test_fill_in_the_middle_adds_its_markers_learns_and_resumes(trainhost, example):
    changes = {"task.clm.plugin": example("fill_in_the_middle"), "train.steps": 60}
    run = trainhost.train(CONFIG, changes)
    assert run.last("valid/clm/loss") < 0.6 * run.series("train/loss")[1]
    vocabulary = json.loads((run.checkpoint() / "vocabulary.json").read_text())
    assert vocabulary[-3:] == ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
    # A rearranged window has 64 labels, and a plain one 61.
    rearranged = (run.last("train/tokens") - 240 * 61) / 3
    assert 90 < rearranged < 150

    trainhost.train(CONFIG, changes, "--stop-after", 17, name="broken")
    assert_bit_equal(trainhost.train(CONFIG, changes, name="broken").weights(), run.weights())


def test_focal_loss_has_true_gradients_and_is_cross_entropy_at_gamma_zero(trainhost, example):
    focal = SGD | {"task.clm.plugin": example("focal_loss")}
    plain = trainhost.train(CONFIG, SGD, name="plain")
    flat = trainhost.train(CONFIG, focal | {"task.clm.gamma": 0}, name="flat")
    assert largest_difference(flat.weights(), plain.weights()) < 1e-5

    # With a table of zeros every token has p = 1/257, so the loss and its slope are known.
    bigram = {"model.plugin": example("bigram"), "train.clip_norm": 0, "train.steps": 1}
    plain = trainhost.train(CONFIG, SGD | bigram, name="plain-bigram")
    steep = trainhost.train(CONFIG, focal | bigram, name="steep")
    p = 1 / 257
    assert steep.last("train/loss") == pytest.approx(-((1 - p) ** 2) * math.log(p), rel=1e-5)
    slope = (1 - p) ** 2 - 2 * p * (1 - p) * math.log(p)
    assert np.allclose(steep.weights()["table"], slope * plain.weights()["table"], atol=1e-7)


def test_bigram_reaches_the_entropy_of_the_bigrams_and_generates(trainhost, example):
    changes = {"model.plugin": example("bigram"), "optimizer.lr": 0.5, "train.steps": 300}
    changes |= {"data.lines.valid": "train.txt", "optimizer.weight_decay": 0}
    run = trainhost.train(CONFIG, changes | {"schedule.kind": "cosine"})

    text = (trainhost.path / "train.txt").read_text()[:-1] + "$"
    pairs, firsts = Counter(zip(text, text[1:], strict=False)), Counter(text[:-1])
    entropy = -sum(n * math.log(n / firsts[a]) for (a, _), n in pairs.items()) / (len(text) - 1)
    assert entropy <= run.last("valid/clm/loss") < entropy + 0.02
    assert trainhost("generate", run, "--max-tokens", 3, stdin="q\nb\n").stdout.split()[0] == "uic"


def test_lion_steps_by_the_rate_and_its_momentum_is_saved(trainhost, example):
    lion = {"optimizer.plugin": example("lion"), "optimizer.lr": 3e-3, "train.steps": 60}
    run = trainhost.train(CONFIG, lion)
    assert run.last("valid/clm/loss") < 0.7 * run.series("train/loss")[1]

    before = trainhost.train(CONFIG, lion, "--stop-after", 0, name="broken").weights()
    after = trainhost.train(CONFIG, lion, "--stop-after", 1, name="broken").weights()
    assert largest_difference(before, after) == pytest.approx(3e-3, rel=1e-3)
    assert_bit_equal(trainhost.train(CONFIG, lion, name="broken").weights(), run.weights())


def test_watch_prints_what_the_log_holds(trainhost, example):
    changes = {"logger.watch.plugin": example("watch"), "logger.watch.metric": "train/grad_norm"}
    printed = trainhost("run", trainhost.write("run.toml", CONFIG), *settings(changes)).stdout
    logged = trainhost.train(CONFIG, changes).series("train/grad_norm")
    assert {
        int(step): float(value) for step, value in map(str.split, printed.splitlines())
    } == logged
    assert len(logged) == 10


def test_plugins_in_c_run_on_many_ranks_as_they_are(trainhost, example):
    plugins = {"model": "bigram", "task.clm": "fill_in_the_middle", "optimizer": "lion"}
    changes = {f"{table}.plugin": example(name) for table, name in plugins.items()}
    alone = meshes.train(trainhost, CONFIG, changes, {})
    divided = meshes.train(trainhost, CONFIG, changes, {"data": 2, "zero": 3})
    # Lion goes by signs, which rounding may flip where a gradient is all but zero.
    assert divided.series("train/loss") == pytest.approx(alone.series("train/loss"), abs=1e-3)
    refused = meshes.train(trainhost, CONFIG, changes, {"tensor": 2}, code=2)
    assert "'bigram' does not offer tensor parallelism" in refused.stderr


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_the_metric_in_rust_scores_the_answers_and_keeps_the_rules(trainhost):
    crate = shutil.copytree(ROOT / "plugin_api/examples/distinct", trainhost.path / "distinct")
    build = ["cargo", "build", "--release", "--offline", "--target-dir", "target"]
    subprocess.run(build, cwd=crate, env=os.environ | {"RUSTFLAGS": "-Dwarnings"}, check=True)
    library = crate / "target/release/libdistinct.so"
    trainhost("plugins", "verify", library)

    write_corpus(trainhost)
    files = {split: dict.fromkeys(("en", "de"), f"{split}.txt") for split in ("train", "valid")}
    task = {"plugin": "translation", "from": "en", "to": "de", "eval": {"metrics": ["distinct"]}}
    changes = {"data.lines": {"plugin": "parallel"} | files, "task.clm": task}
    changes |= {"model.context": 160, "train.steps": 100}
    run = trainhost.train(CONFIG, changes | {"metric.distinct": {"plugin": library, "n": 1}})
    (answers,) = run.path.glob("hypotheses/*/*.txt")
    words = answers.read_text().split()
    assert 0 < run.last("valid/clm/distinct") == len(set(words)) / len(words) < 1
