"""What a run says of its time, its speed and its memory."""

import csv
import json
import re
import resource
import signal
import time

import pytest
import tiny
import torch
from harness import settings
from torch.utils.flop_counter import FlopCounterMode

from plugins.models import references


def status_of(run):
    return json.loads((run.path / "status.json").read_text())


def test_goodput_accounts_for_all_the_time_across_a_kill(trainhost):
    began = time.time()
    slow = {
        "task.scripted.hang_seconds": 0.5,
        "task.scripted.hang_at": [2, 5],
        "task.scripted.signal": 9,
        "checkpoint.every": 4,
    }
    # Step 5 is trained twice: the first time, its run fails before it can save.
    trainhost.train(tiny.SCRIPTED, slow | {"task.scripted.bad_token_at": [6]}, code=1)
    time.sleep(0.5)
    trainhost.train(
        tiny.SCRIPTED,
        slow | {"task.scripted.signal_at": [5]},
        code=-signal.SIGKILL,
    )
    run = trainhost.train(tiny.SCRIPTED, slow)
    status = status_of(run)
    seconds = status["seconds"]
    assert seconds["training"] >= 1 and seconds["lost"] >= 0.5 and seconds["down"] >= 0.5
    assert min(seconds[cause] for cause in ("starting", "evaluation", "checkpoints", "data")) > 0
    events = [json.loads(line) for line in (run.path / "events.jsonl").read_text().splitlines()]
    assert [event["event"] for event in events] == [
        "start",
        "checkpoint",
        "failed",
        "start",
        "start",
        "checkpoint",
        "evaluation",
        "checkpoint",
        "done",
    ]
    assert (
        began
        < events[0]["ended"] - events[0]["seconds"]
        == pytest.approx(status["updated"] - sum(seconds.values()), abs=0.25)
    )
    assert status["goodput"] == pytest.approx(seconds["training"] / sum(seconds.values()))
    assert re.search(r"goodput: \d+% of .* was training; .*lost \d", run.stderr)


def test_flops_are_those_that_pytorch_counts(trainhost):
    peer = references.pytorch_peer
    run = trainhost.train(tiny.CONFIG, {"model.context": 32})
    model = peer.LanguageModel(peer.Shape(2, 2, 16, 64, 32, 257, 4), causal=True)
    tokens = torch.zeros(4, 32, dtype=torch.long)
    with FlopCounterMode(display=False) as counter:
        model(tokens, tokens.flatten()).backward()
    counts = counter.get_flop_counts()["Global"]
    with_weights = counts[torch.ops.aten.mm] + counts[torch.ops.aten.addmm]
    # Two products forward and four backward, for each pair of tokens that attend.
    attention = 6 * 2 * 16 * (32 * 33 // 2) * 4 * 2
    for line in run.metrics:
        assert line["speed/flops_per_sec"] * line["speed/step_seconds"] == pytest.approx(
            with_weights + attention
        )
        assert line["speed/tokens_per_sec"] == pytest.approx(32 * line["speed/examples_per_sec"])
        assert 0 < line["speed/mfu"] < 1


def test_a_trace_nests_operators_in_plugins_in_phases(trainhost):
    run = trainhost.train(tiny.CONFIG, {"health.profile_steps": [3, 7]})
    assert sorted(path.name for path in run.path.glob("traces/*")) == [
        "step-00000003.json",
        "step-00000007.json",
    ]
    events = json.loads((run.path / "traces/step-00000007.json").read_text())["traceEvents"]
    names = "the step", "the update", "optimizer 'adamw': step", "aten::_fused_adamw_"
    spans = [
        next((e["ts"], e["ts"] + e["dur"]) for e in events if e["name"] == name) for name in names
    ]
    assert all(a[0] <= b[0] and b[1] <= a[1] for a, b in zip(spans, spans[1:], strict=False))
    assert sum(event["name"] == "model 'gpt': forward" for event in events) == 4


def test_bench_appends_a_row_leaves_no_run_and_refuses_checks(trainhost):
    config = trainhost.write("=tiny.toml", tiny.CONFIG)
    printed = [
        json.loads(trainhost("bench", config, "--steps", 4, "--nproc", n).stdout) for n in (1, 2)
    ]
    with open(trainhost.path / "bench.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["name"], row["ranks"]) for row in rows] == [("'=tiny", "1"), ("'=tiny", "2")]
    for row, result in zip(rows, printed, strict=True):
        assert (
            float(row["tokens_per_sec"])
            == result["tokens_per_sec"]
            == pytest.approx(4 * 64 / result["step_seconds"])
        )
    assert not (trainhost.path / "runs").exists()
    assert (
        "health.sanity_checks"
        in trainhost("bench", config, "--set", "health.sanity_checks=true", code=2).stderr
    )
    assert (
        "other columns"
        in trainhost("bench", config, "--steps", 1, "--csv", "train.txt", code=2).stderr
    )


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"model.width": 512, "model.layers": 8},
        {"model.width": 128, "model.layers": 8, "task.clm.batch_size": 96},
        {
            "model.width": 128,
            "model.layers": 8,
            "task.clm.batch_size": 160,
            "train.recompute": True,
        },
    ],
    ids=["tiny", "weights", "activations", "recompute"],
)
def test_check_estimates_the_peak_within_a_quarter(trainhost, changes):
    config = trainhost.write("exp.toml", tiny.CONFIG)
    number, unit = re.search(
        r"# memory: about ([\d.]+) (.)B", trainhost("check", config, *settings(changes)).stdout
    ).groups()
    measured = json.loads(
        trainhost("bench", config, "--warmup", 1, "--steps", 1, *settings(changes)).stdout
    )
    assert float(number) * {"M": 1e6, "G": 1e9}[unit] == pytest.approx(
        measured["peak_resident_bytes"], rel=0.25
    )


@pytest.mark.parametrize(
    "changes, advice",
    [
        ({"model.width": 4096, "model.layers": 16}, "model.layers"),
        (
            {"model.ffn": 200_000, "model.layers": 1, "task.clm.batch_size": 200},
            "train.micro_batch_tokens",
        ),
    ],
)
def test_running_out_of_memory_says_what_to_lower(trainhost, changes, advice):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))

    config = trainhost.write("exp.toml", tiny.CONFIG)
    with trainhost.start(
        "run", config, *settings(changes | {"run.threads": 1}), preexec_fn=limit
    ) as process:
        error = process.communicate()[1].decode().rpartition("error: ")[2]
    assert process.returncode == 1 and error.startswith("out of memory") and advice in error


def test_a_run_that_cannot_fit_is_warned_of(trainhost):
    config = trainhost.write("exp.toml", tiny.CONFIG)
    assert (
        "model.layers"
        in trainhost("check", config, *settings({"model.width": 2**17, "model.layers": 64})).stderr
    )
