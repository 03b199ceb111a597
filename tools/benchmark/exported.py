"""Times a step of exported modules against the same modules in eager PyTorch."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from rounds import alternate, print_heading, print_speedup
from running import run_script, set_flags
from training import WORKLOADS, prepare_data, time_trainhost


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench exported", description=__doc__)
    for name, default in {"rounds": 3, "steps": 15, "threads": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    prepare_data(WORKLOADS["clm-small"])

    def time_ours(file: Path) -> float:
        flags = set_flags({"model.file": file})
        return time_trainhost("exported", args.steps, args.threads, *flags).step_seconds

    def time_peer(name: str) -> float:
        flags = "--steps", args.steps, "--threads", args.threads
        return float(run_script("exported_peer.py", name, *flags)[0])

    print_heading("Module", "trainhost", "Peer", "Ratio", "")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("gpt", "olmo", "experts"):
            file = Path(folder, f"{name}.pt2")
            run_script("exported_peer.py", name, "--export", file)
            contenders = {"ours": partial(time_ours, file), "peer": partial(time_peer, name)}
            seconds = alternate(name, contenders, args.rounds)
            print_speedup(name, seconds["ours"], "eager", seconds["peer"])


if __name__ == "__main__":
    main()
