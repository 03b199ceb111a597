"""Training steps, peak memory and start-up, against pytorch_peer.py."""

import argparse
import json
import random
import struct
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from rounds import alternate, duration, print_row, print_speedup, ratio
from running import BINARY, DATA, ROOT, corpus, execute, run_script, set_flags

# Warm-up steps, as many as in pytorch_peer.py.
UNTIMED_STEPS = 5


@dataclass(frozen=True)
class Workload:
    steps: int
    # A name for tools/get-data. Without one, both sides train on random tokens.
    corpus: str | None = None


WORKLOADS = {
    "clm-char": Workload(205, "tinyshakespeare"),
    "clm-small": Workload(15),
    "mlm": Workload(25),
    "mt": Workload(55, "multi30k-tok"),
}


@dataclass(frozen=True)
class Timing:
    step_seconds: float
    peak_bytes: int
    flops_per_second: float = 0


def prepare_data(workload: Workload) -> None:
    if workload.corpus:
        corpus(workload.corpus)
        return
    tokens = random.Random(1).choices(range(8192), k=1_000_000)
    (DATA / "random-tokens").mkdir(parents=True, exist_ok=True)
    (DATA / "random-tokens/train.bin").write_bytes(struct.pack(f"<{len(tokens)}H", *tokens))


def run_command(name: str, folder: str, threads: int, binary: Path = BINARY) -> list[str]:
    settings = {"run.dir": f"{folder}/run", "run.device": "cpu", "run.threads": threads}
    return [str(binary), "run", str(ROOT / f"configs/bench/{name}.toml"), *set_flags(settings)]


def time_trainhost(
    name: str, steps: int, threads: int, *more: object, binary: Path = BINARY
) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        flags = set_flags({"train.steps": steps, "train.log_every": UNTIMED_STEPS})
        _, peak = execute(*run_command(name, folder, threads, binary), *flags, *more)
        lines = Path(folder, "run/metrics.jsonl").read_text().splitlines()
    log = {line["step"]: line for line in map(json.loads, lines)}
    seconds = (log[steps]["time"] - log[UNTIMED_STEPS]["time"]) / (steps - UNTIMED_STEPS)
    timed = (line for step, line in log.items() if step > UNTIMED_STEPS)
    rates = (line.get("speed/flops_per_sec", 0.0) for line in timed)  # Not every model counts them.
    return Timing(seconds, peak, median(rates))


def time_peer(name: str, steps: int, threads: int, *more: str) -> Timing:
    flags = "--data", DATA, "--steps", steps, "--threads", threads, *more
    output, peak = run_script("pytorch_peer.py", name, *flags)
    return Timing(json.loads(output)["step_seconds"], peak)


def matrix_rate(threads: int) -> float:
    return float(run_script("matrix_rate.py", threads)[0])


def compare_steps(name: str, args: argparse.Namespace) -> None:
    prepare_data(WORKLOADS[name])
    work = name, args.steps or WORKLOADS[name].steps, args.threads
    contenders = {"trainhost": partial(time_trainhost, *work), "eager": partial(time_peer, *work)}
    if not args.eager:
        contenders["compiled"] = partial(time_peer, *work, "--compile")
    if args.baseline:
        contenders["the baseline"] = partial(time_trainhost, *work, binary=args.baseline)
    timings = alternate(name, contenders, args.rounds)
    baseline = [timing.step_seconds for timing in timings.pop("the baseline", [])]
    seconds = {who: [timing.step_seconds for timing in each] for who, each in timings.items()}
    peaks = {who: [timing.peak_bytes / 1e6 for timing in each] for who, each in timings.items()}

    ours = seconds.pop("trainhost")
    form = min(seconds, key=lambda who: median(seconds[who]))
    rate = median(timing.flops_per_second for timing in timings["trainhost"])
    best = matrix_rate(args.threads)
    share = f"{rate / best:.0%} of the matrix rate, {best / 1e9:.0f} GFLOP/s"
    print_speedup(f"`{name}` step", ours, f"PyTorch {form}", seconds[form], share)
    if baseline:
        print_speedup(f"`{name}` step", ours, "the baseline", baseline)

    ours = peaks.pop("trainhost")
    form = min(peaks, key=lambda who: median(peaks[who]))
    sizes = f"{median(ours):.0f} MB", f"{median(peaks[form]):.0f} MB, PyTorch {form}"
    print_row(f"`{name}` peak memory", *sizes, ratio(ours, peaks[form]), "Ours over theirs")


def compare_precisions(args: argparse.Namespace) -> None:
    for name, workload in WORKLOADS.items():
        prepare_data(workload)
        work = partial(time_trainhost, name, args.steps or workload.steps, args.threads)
        contenders = {
            each: partial(work, f"--set=train.precision={each}") for each in ("bf16", "fp32")
        }
        half, single = (
            [timing.step_seconds for timing in timings]
            for timings in alternate(name, contenders, args.rounds).values()
        )
        print_speedup(f"`{name}` step in bf16", half, "trainhost in fp32", single)


def time_our_start(name: str, threads: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "run/metrics.jsonl")
        command = [*run_command(name, folder, threads), "--stop-after=1", "--set=train.log_every=1"]
        begun = time.monotonic()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (log.exists() and log.stat().st_size > 0):
                time.sleep(0.005)
            seconds = time.monotonic() - begun
        if process.returncode != 0:
            sys.exit(f"bench: this failed: {' '.join(command)}")
        return seconds


def time_peers_start(name: str, threads: int) -> float:
    begun = time.monotonic()
    return float(run_script("start_peer.py", name, "--data", DATA, "--threads", threads)[0]) - begun


def compare_starts(args: argparse.Namespace) -> None:
    for name, workload in WORKLOADS.items():
        prepare_data(workload)
        time_our_start(name, args.threads)  # Fills the token cache.
        contenders = {
            "trainhost": partial(time_our_start, name, args.threads),
            "eager": partial(time_peers_start, name, args.threads),
        }
        ours, theirs = alternate(f"{name} start", contenders, args.rounds).values()
        times = duration(ours), f"{duration(theirs)}, PyTorch eager"
        print_row(f"`{name}` to its first update", *times, ratio(ours, theirs), "Ours over theirs")
