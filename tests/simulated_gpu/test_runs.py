"""What only the simulated GPU shows of a run. simulator_test.cpp tests the simulator itself."""

from collections import Counter

import pytest
import tiny
from harness import BUILD
from parallel import meshes

# The other tests ask a GPU to be deterministic, but these are of what it does by default.
CUDA = {"run.device": "cuda", "run.deterministic": False}
BF16 = {"train.precision": "bf16"}
WINDOWS = {"task.clm.length": 16}
DOCUMENTS = {"task.clm.packing": "documents"}
LLAMA = {"model.preset": "llama", "model.kv_heads": 1}
GRAPHS = {"train.cuda_graphs": True}


@pytest.fixture(autouse=True)
def simulator(trainhost):
    if b"libtorch_cuda.so" in (BUILD / "bin/trainhost").read_bytes():
        pytest.skip("a build with CUDA has no simulated GPU")
    trainhost.use_simulator(gpus=1)
    tiny.write_corpus(trainhost)


def trace_of(trainhost, changes, name="traced"):
    """The words of each line in the simulator's trace of a run."""
    trace = trainhost.path / f"{name}.trace"
    trainhost.env["SIMULATED_GPU_TRACE"] = str(trace)
    trainhost.train(tiny.CONFIG, CUDA | changes, name=name)
    return [line.split() for line in trace.read_text().splitlines()]


def ten_steps(trainhost, changes):
    """Their counts of events, of launches by operator, and of bytes."""

    def counts(steps):
        total = Counter()
        for event, name, *size in trace_of(
            trainhost, changes | {"train.steps": steps}, f"s{steps}"
        ):
            total[event] += 1
            if event == "launch":
                total[name] += 1
                total["bytes"] += 0 if "mm" in name or "attention" in name else int(size[0])
        return total

    # The difference leaves out starting, evaluating and saving.
    return counts(15) - counts(5)


def test_auto_takes_the_gpu_and_trains_as_the_cpu_does(trainhost):
    changes = {"optimizer.plugin": "sgd", "optimizer.lr": 0.1, "model.dropout": 0.1}
    on_cpu = trainhost.train(tiny.CONFIG, changes | {"run.device": "cpu"}, name="cpu")
    on_gpu = trainhost.train(tiny.CONFIG, changes | {"run.device": "auto"})
    assert "cuda:0 (Simulated GPU)" in on_gpu.stderr and "cuda" not in on_cpu.stderr
    assert "plain form" not in on_gpu.stderr
    assert tiny.largest_difference(on_gpu.weights(), on_cpu.weights()) < 1e-5


@pytest.mark.parametrize("clip_norm", [0, 0.1])
def test_the_queued_step_clips_and_updates_as_the_cpu_does(trainhost, clip_norm):
    changes = LLAMA | {"optimizer.eps": 1e-4, "train.clip_norm": clip_norm}
    on_cpu = trainhost.train(tiny.CONFIG, changes | {"run.device": "cpu"}, name="cpu")
    on_gpu = trainhost.train(tiny.CONFIG, changes | CUDA)
    assert tiny.largest_difference(on_gpu.weights(), on_cpu.weights()) < 1e-5


@pytest.mark.parametrize("dropout", [0, 0.125])
@pytest.mark.parametrize(
    "changes, kernel",
    [
        (WINDOWS, "_efficient_attention"),
        (BF16 | DOCUMENTS, "_flash_attention"),
        (BF16 | LLAMA | {"model.sliding_window": 8}, "_flash_attention"),
        (BF16 | LLAMA | {"model.context": 128}, "_scaled_dot_product_cudnn_attention"),
    ],
    ids=["fp32", "documents", "window", "batch"],
)
def test_a_layer_s_attention_is_one_call_of_the_library(trainhost, changes, kernel, dropout):
    counts = ten_steps(trainhost, changes | {"model.attention_dropout": dropout})
    assert counts[f"{kernel}_forward"] + counts[kernel] == counts[f"{kernel}_backward"] == 2 * 10
    assert counts["wait"] == 10


def test_cudnn_gets_no_rate_of_dropout_that_it_might_round(trainhost):
    changes = BF16 | {"model.context": 128, "model.attention_dropout": 0.1}
    assert ten_steps(trainhost, changes)["_flash_attention_forward"] == 2 * 10


def test_the_library_s_dropout_repeats_when_recomputed_and_resumed(trainhost):
    changes = CUDA | BF16 | DOCUMENTS | {"model.attention_dropout": 0.3}
    whole = trainhost.train(tiny.CONFIG, changes, name="whole")
    trainhost.train(tiny.CONFIG, changes, "--stop-after", 4)
    resumed = trainhost.train(tiny.CONFIG, changes | {"train.recompute": True})
    tiny.assert_bit_equal(resumed.weights(), whole.weights())
    undropped = trainhost.train(tiny.CONFIG, CUDA | BF16 | DOCUMENTS, name="undropped")
    assert undropped.series("train/loss")[1] != whole.series("train/loss")[1]


# For two layers of width 64 and 256 tokens. A change that needs more must say why.
@pytest.mark.parametrize(
    "model, launches, megabytes", [({}, 132, 10.5), (LLAMA, 105, 11.8)], ids=["gpt2", "llama"]
)
def test_a_step_keeps_to_its_budgets(trainhost, model, launches, megabytes):
    changes = BF16 | model | {"model.width": 64}
    counts = ten_steps(trainhost, changes)
    assert counts["wait"] == 10
    assert counts["launch"] <= 10 * launches
    assert counts["bytes"] <= 10 * megabytes * 1e6


def test_the_one_wait_comes_after_the_optimizer(trainhost):
    trace = trace_of(trainhost, BF16)
    names = [name if event == "launch" else event for event, name, *_ in trace]
    order = [name for name in names if name in ("cross_entropy", "adamw", "wait")]
    # Matrices decay and the other parameters do not, so there are two groups.
    assert " ".join(order).count("cross_entropy adamw adamw wait") == 9


@pytest.mark.parametrize(
    "zero, collective", [(0, "all_reduce"), (3, "reduce_scatter"), (3, "all_gather")]
)
def test_collectives_overlap_the_computing(trainhost, zero, collective):
    trainhost.use_simulator(gpus=2)
    changes = CUDA | {"model.layers": 6, "train.steps": 1, "parallel.zero": zero}
    arguments = meshes.run_arguments(
        trainhost, tiny.CONFIG, changes | {"parallel.bucket_mb": 0.004}
    )
    variables = meshes.torchrun_variables(2)
    variables[0]["SIMULATED_GPU_TRACE"] = trainhost.path / "first.trace"
    assert [
        code for code, _ in meshes.finish(meshes.start_ranks(trainhost, arguments, variables))
    ] == [0, 0]

    in_flight, overlapped, started = set(), set(), 0
    for event, name, *rest in map(
        str.split, variables[0]["SIMULATED_GPU_TRACE"].read_text().splitlines()
    ):
        if event == "start" and name == collective:
            in_flight.add(rest[0])
            started += 1
        elif event == "join":
            in_flight.discard(rest[0])
        elif event == "launch" and "mm" in name:
            overlapped |= in_flight
    assert len(overlapped) > 0.6 * started > 4


def test_a_replayed_step_launches_nothing_of_the_model(trainhost):
    counts = ten_steps(trainhost, WINDOWS | GRAPHS | {"task.clm.weight": [[0, 1.0], [20, 0.5]]})
    assert counts["replay"] == counts["wait"] == 10
    assert not [name for name in counts if "attention" in name or "mm" in name]


def test_graphs_replay_batches_of_varying_lengths(trainhost):
    changes = BF16 | LLAMA | DOCUMENTS | GRAPHS | {"task.clm.batch_size": 12, "train.steps": 60}
    assert sum(event == "replay" for event, *_ in trace_of(trainhost, changes)) >= 45


def test_graphs_take_one_sequence_of_any_length_in_fp32(trainhost):
    changes = DOCUMENTS | GRAPHS | {"task.clm.batch_size": 1, "train.steps": 40}
    assert any(event == "replay" for event, *_ in trace_of(trainhost, changes))


KERNELS = {
    "trainhost::add_dropped": "dropout",
    "trainhost::add_norm_backward": "norms",
    "trainhost::activate": "activations",
    "trainhost::rotate": "rotary positions",
    "trainhost::cross_entropy": "cross-entropy",
    "trainhost::attend_paged": "decoding",
    "trainhost::adamw": "AdamW",
    "aten::_efficient_attention_backward": "attention over packed sequences",
}


@pytest.mark.parametrize("operator", KERNELS)
def test_a_kernel_that_is_wrong_is_named_and_not_used(trainhost, operator):
    changes = CUDA | LLAMA | {"model.dropout": 0.1, "optimizer.eps": 1e-4, "train.steps": 3}
    sound = trainhost.train(tiny.CONFIG, changes, name="sound")
    trainhost.env["SIMULATED_GPU_FAULT"] = operator
    faulty = trainhost.train(tiny.CONFIG, changes)
    assert faulty.stderr.count("differs from its plain form") == 1
    assert f"kernel for {KERNELS[operator]} differs" in faulty.stderr
    assert tiny.largest_difference(faulty.weights(), sound.weights()) < 1e-5


def test_a_skipped_step_changes_nothing_in_either_form_of_adamw(trainhost):
    changes = CUDA | {"train.precision": "fp16", "task.clm.weight": 1000.0}
    start = trainhost.train(tiny.CONFIG, changes | {"train.steps": 0}, name="start")
    for name, fault in ("kernel", ""), ("plain", "trainhost::adamw"):
        trainhost.env["SIMULATED_GPU_FAULT"] = fault
        run = trainhost.train(tiny.CONFIG, changes, "--stop-after", 2, name=name)
        assert run.last("train/loss_scale") == 16384
        tiny.assert_bit_equal(run.weights(), start.weights())


def test_a_model_that_cannot_fit_is_refused_with_the_keys_that_would_help(trainhost):
    trainhost.env["SIMULATED_GPU_MEMORY"] = "20000000"
    message = trainhost.refuses(tiny.CONFIG, CUDA | {"model.width": 512})
    assert "of GPU memory" in message and "model.width = 512" in message
    assert "model.lora_rank" in message and "parallel.zero" in message


def test_running_out_of_memory_names_the_keys_that_would_help(trainhost):
    changes = CUDA | {"task.clm.batch_size": 64, "train.micro_batch_tokens": 4096}
    trainhost.env["SIMULATED_GPU_MEMORY"] = "10000000"
    message = trainhost.train(tiny.CONFIG, changes, code=1).stderr
    assert "warning: the run needs about" in message and "out of memory in" in message
    assert "train.micro_batch_tokens" in message.splitlines()[-1]
    trainhost.train(tiny.CONFIG, changes | {"train.micro_batch_tokens": 512}, name="smaller")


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
