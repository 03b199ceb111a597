"""Tests and times the CUDA path in stages, in less than ten minutes.

First run `tools/gpu-check --pack` on a machine with a network. It builds the binaries into
build-pack/, which must come along with the checkout.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from packing import ROOT, unpack
from stage_runner import Stage, run_stages

HERE = Path(__file__).resolve().parent
# With a grace for each, and the unpacking, they add up to less than ten minutes.
SECONDS = {
    "plugins": 45,
    "runs": 50,
    "kernels": 40,
    "speed": 110,
    "tests": 120,
    "nccl": 45,
    "pytorch": 145,
}


def all_stages(build: Path, device: str, scratch: Path) -> list[Stage]:
    python = sys.executable
    binary = build / ("tests/simulated_gpu/bin" if device == "simulated" else "bin") / "trainhost"
    bench = [python, f"{ROOT}/tools/benchmark/gpu.py", f"--binary={binary}", f"--folder={scratch}"]
    bench += [] if device == "cuda" else ["--tiny"]
    ours = "--device=cpu" if device == "cpu" else "--device=cuda"
    theirs = "--device=cuda" if device == "cuda" else "--device=cpu"  # PyTorch has no simulator.
    pytest = [python, "-m", "pytest", "--sample", "--verbose", "--tb=short", "--durations=10"]
    commands = {
        "plugins": [python, f"{HERE}/loading.py"],
        "runs": [python, f"{HERE}/short_runs.py"],
        "kernels": [python, f"{HERE}/kernels.py"],
        "speed": [*bench, ours, "trainhost", "graphs", "dropout", "--profile"],
        "tests": [*pytest, "--numprocesses=auto", "--maxprocesses=12"],
        "nccl": [python, f"{HERE}/nccl.py"],
        "pytorch": [*bench, theirs, "compiled", "eager", "--profile"],
    }
    return [Stage(name, seconds, commands[name]) for name, seconds in SECONDS.items()]


def count_gpus() -> int:
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return len(visible.split(","))
    if not shutil.which("nvidia-smi"):
        sys.exit("gpu-check: there is no nvidia-smi. Without a GPU, use --simulated or --cpu.")
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True).stdout
    return max(sum(line.startswith("GPU ") for line in listed.splitlines()), 1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/gpu-check", description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"by default all: {', '.join(SECONDS)}")
    parser.add_argument(
        "--out", type=Path, default=ROOT / "runs/gpu-check", help="the folder for the results"
    )
    parser.add_argument(
        "--time-factor", type=float, help="multiplies each time limit: 1, or 10 in a rehearsal"
    )
    rehearsals = parser.add_mutually_exclusive_group()
    for device, text in ("simulated", "on the simulated GPU"), ("cpu", "with the pack, on the CPU"):
        rehearsals.add_argument(
            f"--{device}",
            dest="device",
            action="store_const",
            const=device,
            help=f"rehearse {text}",
        )
    parser.set_defaults(device="cuda")
    args = parser.parse_args()
    if unknown := set(args.stages) - set(SECONDS):
        parser.error(f"there is no stage {min(unknown)}. The stages are: {', '.join(SECONDS)}")
    if not args.stages:
        args.stages = [name for name in SECONDS if (args.device, name) != ("cpu", "kernels")]
    return args


def main() -> None:
    args = parse_arguments()
    gpus = count_gpus() if args.device == "cuda" else 1
    build = Path(os.environ["TRAINHOST_BUILD_DIR"]) if args.device == "simulated" else unpack()
    # The stages' scripts read the same variables as the tests do.
    env = os.environ | {
        "TRAINHOST_BUILD_DIR": str(build.resolve()),
        "TRAINHOST_TEST_DEVICE": args.device,
        "TRAINHOST_TEST_MAX_RANKS": str(gpus),
        "PYTHONUNBUFFERED": "1",
    }
    if args.device == "simulated":
        env["CUDA_VISIBLE_DEVICES"] = "0"
    factor = args.time_factor or (1 if args.device == "cuda" else 10)
    out = args.out.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        stages = [
            replace(stage, seconds=stage.seconds * factor)
            for stage in all_stages(build.resolve(), args.device, Path(scratch))
            if stage.name in args.stages
        ]
        os.chdir(ROOT)
        sys.exit(0 if run_stages(stages, out, env, Path(scratch, "speed.md")) else 1)


if __name__ == "__main__":
    main()
