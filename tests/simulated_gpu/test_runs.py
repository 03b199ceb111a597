"""What only the simulated GPU shows of a run. simulator_test.cpp tests the simulator itself."""

from collections import Counter

import pytest
import tiny
from harness import BUILD

CUDA = {"run.device": "cuda"}


@pytest.fixture(autouse=True)
def simulator(trainhost):
    if b"libtorch_cuda.so" in (BUILD / "bin/trainhost").read_bytes():
        pytest.skip("a build with CUDA has no simulated GPU")
    trainhost.use_simulator(gpus=1)
    tiny.write_corpus(trainhost)


def events(trainhost, changes, name):
    """How often each line occurs in the simulator's trace of a run."""
    trace = trainhost.path / f"{name}.trace"
    trainhost.env["SIMULATED_GPU_TRACE"] = str(trace)
    trainhost.train(tiny.CONFIG, CUDA | changes, name=name)
    return Counter(trace.read_text().splitlines())


def events_of_ten_steps(trainhost, changes):
    """Without those of starting, evaluating and saving."""
    short = events(trainhost, changes | {"train.steps": 5}, "short")
    return events(trainhost, changes | {"train.steps": 15}, "long") - short


def count(lines, kind):
    return sum(times for line, times in lines.items() if line.split()[0] == kind)


def test_auto_takes_the_gpu_and_trains_as_the_cpu_does(trainhost):
    changes = {"optimizer.plugin": "sgd", "optimizer.lr": 0.1, "model.dropout": 0.1}
    on_cpu = trainhost.train(tiny.CONFIG, changes | {"run.device": "cpu"}, name="cpu")
    on_gpu = trainhost.train(tiny.CONFIG, changes | {"run.device": "auto"})
    assert "cuda:0 (Simulated GPU)" in on_gpu.stderr and "cuda" not in on_cpu.stderr
    assert tiny.largest_difference(on_gpu.weights(), on_cpu.weights()) < 1e-5


@pytest.mark.parametrize(
    "precision, kernel", [("fp32", "_efficient_attention"), ("bf16", "_flash_attention")]
)
def test_a_step_takes_cuda_s_attention_and_waits_once(trainhost, precision, kernel):
    lines = events_of_ten_steps(trainhost, {"train.precision": precision})
    assert lines[f"launch {kernel}_forward"] == lines[f"launch {kernel}_backward"] == 2 * 10
    assert count(lines, "wait") == 10


def test_a_replayed_step_launches_nothing_of_the_model(trainhost):
    lines = events_of_ten_steps(trainhost, {"task.clm.length": 16, "train.cuda_graphs": True})
    assert count(lines, "replay") == count(lines, "wait") == 10
    assert not [line for line in lines if "attention" in line or "mm" in line]


def test_two_ranks_cannot_share_a_gpu(trainhost):
    config = trainhost.write("run.toml", tiny.CONFIG)
    assert "more ranks than GPUs" in trainhost("run", config, "--nproc", 2, code=2).stderr


@pytest.mark.parametrize(
    "flags, per_token",
    [
        ([], 2),
        (["--top-p", 0.9, "--n-best", 3, "--repetition-penalty", 1.3], 3 * 2),
        (["--beam", 2, "--no-repeat-ngram-size", 2], 2 * 3 * 2),
    ],
)
def test_a_token_downloads_only_ids_and_their_scores(trainhost, flags, per_token):
    run = trainhost.train(tiny.CONFIG, CUDA | {"train.steps": 1})

    def downloaded(tokens):
        trace = trainhost.path / f"{tokens}.trace"
        trainhost.env["SIMULATED_GPU_TRACE"] = str(trace)
        trainhost("generate", run, "--prompt", "the", "--max-tokens", tokens, *flags)
        lines = map(str.split, trace.read_text().splitlines())
        return sum(int(words[1]) for words in lines if words[0] == "download")

    assert downloaded(8) - downloaded(3) == 5 * per_token
