"""Times GPT-2 124M and a Llama 1.1B in bf16 against PyTorch. tools/gpu-check runs it."""

import argparse
import json
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from gpu_workloads import Failure, Measurement, Workload
from running import BINARY

# The timed steps of each model: a multiple of UNTIMED_STEPS, which is how often trainhost logs.
MODELS = {"gpt2": 50, "llama": 10}
# trainhost's settings, or the peer's flags.
OURS: dict[str, dict[str, object]] = {
    "trainhost": {},
    "graphs": {"train.cuda_graphs": "true"},
    "dropout": {"model.dropout": 0.1, "model.attention_dropout": 0.1},
}
THEIRS = {"compiled": ["--compile"], "eager": []}
TITLES = {
    "trainhost": "trainhost",
    "graphs": "trainhost, CUDA graphs",
    "dropout": "trainhost, dropout 0.1",
    "compiled": "PyTorch, compiled",
    "eager": "PyTorch, eager",
}


def table_rows(model: str, tokens: int, measured: Mapping[str, Measurement]) -> list[list[str]]:
    """PyTorch's rates rest on trainhost's count of FLOPs, since the models are the same."""
    flops = next((each.flops for each in measured.values() if each.flops), None)
    peak = next((each.peak_flops for each in measured.values() if each.peak_flops), None)
    compiled = measured.get("compiled")
    return [
        [
            model,
            TITLES[name] + (", A KERNEL IS WRONG" if each.has_wrong_kernel else ""),
            f"{each.step_seconds * 1e3:.1f}",
            f"{tokens / each.step_seconds:,.0f}",
            f"{flops / each.step_seconds / 1e12:.3g}" if flops else "",
            f"{flops / each.step_seconds / peak:.1%}" if flops and peak else "",
            f"{each.memory_bytes / 1e9:.1f}",
            f"{compiled.step_seconds / each.step_seconds:.2f}x" if compiled else "",
        ]
        for name, each in measured.items()
    ]


class Results:
    """speed.json, which later calls add to, and its table in speed.md."""

    def __init__(self, folder: Path, workloads: Mapping[str, Workload], is_tiny: bool) -> None:
        self.path, self.workloads, self.is_tiny = folder / "speed.json", workloads, is_tiny
        self.saved = json.loads(self.path.read_text()) if self.path.exists() else {}

    def add(self, model: str, contender: str, measurement: Measurement) -> None:
        self.saved.setdefault(model, {})[contender] = asdict(measurement)
        self.path.write_text(json.dumps(self.saved))
        self.path.with_suffix(".md").write_text(self.table())

    def table(self) -> str:
        heading = ["Model", "Trainer", "Step, ms", "Tokens/s", "TFLOP/s", "MFU", "Memory, GB"]
        rows = [[*heading, "Speed over compiled"], ["---"] * 8]
        for model, saved in self.saved.items():
            measured = {name: Measurement(**each) for name, each in saved.items()}
            rows += table_rows(model, self.workloads[model].tokens, measured)
        caveat = "A rehearsal at tiny sizes: these numbers say nothing about a GPU.\n\n"
        return caveat * self.is_tiny + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contenders", nargs="+", choices=TITLES)
    parser.add_argument("--folder", type=Path, required=True, help="for the table of results")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--tiny", action="store_true", help="rehearse, with no real GPU")
    parser.add_argument("--profile", action="store_true", help="print where a step's time goes")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    workloads = {
        name: Workload(name, steps, args.binary, args.device, args.tiny)
        for name, steps in MODELS.items()
    }
    results = Results(args.folder, workloads, args.tiny)

    def measure(model: str, contender: str) -> None:
        if contender in OURS:
            measurement = workloads[model].time_trainhost(OURS[contender])
        else:
            profiles = args.profile and contender == "compiled"
            measurement = workloads[model].time_peer(*THEIRS[contender], *["--profile"] * profiles)
        results.add(model, contender, measurement)
        if measurement.has_wrong_kernel:
            raise Failure("a kernel is wrong, so its plain form was timed")

    # The most wanted first, in case time runs out. Only GPT-2 is commonly trained with dropout.
    jobs: dict[str, Callable[[], None]] = {
        f"{model} {contender}": partial(measure, model, contender)
        for contender in args.contenders
        for model in MODELS
        if contender != "dropout" or model == "gpt2"
    }
    if args.profile and "trainhost" in args.contenders:
        jobs |= {f"{model} profile": each.profile_trainhost for model, each in workloads.items()}

    failed = []
    for name, job in jobs.items():
        print(f"\n## {name}\n", flush=True)
        try:
            job()
        except Exception:
            traceback.print_exc()
            failed.append(name)
    verdict = f"; FAILED: {', '.join(failed)}" if failed else ""
    print(f"\n{results.table()}\n{len(jobs) - len(failed)} of {len(jobs)} ran{verdict}")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
