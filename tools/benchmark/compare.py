"""Times training steps of trainhost and of PyTorch, in alternation and on the same threads.

Prints a Markdown table. A ratio is the peer's median over ours, with the lowest and the highest
ratio of a single round. The peer counts as the faster of its eager and compiled forms.
"""

import argparse
import json
import os
import random
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BINARY = Path(os.environ.get("TRAINHOST_BUILD_DIR", ROOT / "build")) / "bin/trainhost"
DATA = ROOT / "data"
# As in the peer. Importing it would load torch, which the children's peak memory would inherit.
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


def execute(*command: object) -> tuple[str, int]:
    """The command's output and its peak memory. If it fails, so does this program."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(words, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            sys.exit(f"{errors.read()}bench: this failed: {' '.join(words)}")
        return output.read(), usage.ru_maxrss * 1024


def prepare_data(workload: Workload) -> None:
    if workload.corpus:
        execute(ROOT / "tools/get-data", workload.corpus)
        return
    tokens = random.Random(1).choices(range(8192), k=1_000_000)
    (DATA / "random-tokens").mkdir(parents=True, exist_ok=True)
    (DATA / "random-tokens/train.bin").write_bytes(struct.pack(f"<{len(tokens)}H", *tokens))


def time_trainhost(name: str, steps: int, threads: int, *more: object) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "run.dir": f"{folder}/run",
            "run.device": "cpu",
            "run.threads": threads,
            "train.steps": steps,
            "train.log_every": UNTIMED_STEPS,
        }
        flags = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        _, peak = execute(BINARY, "run", ROOT / f"configs/bench/{name}.toml", *flags, *more)
        lines = Path(folder, "run/metrics.jsonl").read_text().splitlines()
    clock = {line["step"]: line["time"] for line in map(json.loads, lines)}
    return Timing((clock[steps] - clock[UNTIMED_STEPS]) / (steps - UNTIMED_STEPS), peak)


def time_peer(name: str, steps: int, threads: int, form: str) -> Timing:
    flags = ["--data", DATA, "--steps", steps, "--threads", threads]
    if form == "compiled":
        flags.append("--compile")
    output, peak = execute(sys.executable, HERE / "pytorch_peer.py", name, *flags)
    return Timing(json.loads(output)["step_seconds"], peak)


def median_step(timings: list[Timing]) -> float:
    return median(timing.step_seconds for timing in timings)


def peak_megabytes(timings: list[Timing]) -> str:
    return f"{median(timing.peak_bytes for timing in timings) / 1e6:.0f}"


def compare(name: str, args: argparse.Namespace) -> list[str]:
    """The workload's row of the table."""
    prepare_data(WORKLOADS[name])
    steps = args.steps or WORKLOADS[name].steps
    ours: list[Timing] = []
    peers: dict[str, list[Timing]] = {"eager": []} if args.eager else {"eager": [], "compiled": []}
    for index in range(args.rounds):
        ours.append(time_trainhost(name, steps, args.threads))
        for form, timings in peers.items():
            timings.append(time_peer(name, steps, args.threads, form))
        times = (f"{who} {t[-1].step_seconds:.4f} s" for who, t in ({"ours": ours} | peers).items())
        print(f"{name}, round {index + 1}: {', '.join(times)}", file=sys.stderr)
    form, peer = min(peers.items(), key=lambda item: median_step(item[1]))
    ratios = [b.step_seconds / a.step_seconds for a, b in zip(ours, peer, strict=True)]
    return [
        f"`{name}`",
        f"{median_step(ours) * 1e3:.1f} ms",
        f"{median_step(peer) * 1e3:.1f} ms ({form})",
        f"{median_step(peer) / median_step(ours):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{peak_megabytes(ours)} / {peak_megabytes(peer)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=WORKLOADS, help="by default all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, help=f"the first {UNTIMED_STEPS} are not timed")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--eager", action="store_true", help="do not try torch.compile")
    args = parser.parse_args()
    if args.steps is not None and args.steps <= UNTIMED_STEPS:
        parser.error(f"--steps must exceed {UNTIMED_STEPS}")
    if args.rounds < 1 or args.threads < 1:
        parser.error("--rounds and --threads must be at least 1")

    print("| Workload | trainhost | PyTorch | Ratio | Peak MB, ours / PyTorch's |")
    print("|---|---|---|---|---|", flush=True)
    for name in args.workloads or WORKLOADS:
        print(f"| {' | '.join(compare(name, args))} |", flush=True)


if __name__ == "__main__":
    main()
