"""Times `clm-small` on one rank and on several, and under PyTorch's DDP, in alternation.

Every rank has one thread, and the step is the same 8 x 256 tokens throughout. Prints a Markdown
table.
"""

import argparse
import json
import socket
import sys
from collections.abc import Callable

from rounds import print_ratios
from running import HERE, execute
from training import UNTIMED_STEPS, WORKLOADS, prepare_data, time_trainhost


def time_ddp(ranks: int, steps: int, *flags: str) -> float:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    output, _ = execute(*torchrun, HERE / "scaling_peer.py", "--steps", steps, *flags)
    return float(json.loads(output)["step_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench scaling", description=__doc__)
    parser.add_argument("--ranks", type=int, default=2, choices=(2, 4, 8))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=UNTIMED_STEPS + 10)
    parser.add_argument("--eager", action="store_true", help="do not try torch.compile")
    args = parser.parse_args()
    prepare_data(WORKLOADS["clm-small"])

    def time_ours(ranks: int) -> float:
        return time_trainhost("clm-small", args.steps, 1, "--nproc", ranks).step_seconds

    contenders: dict[str, Callable[[], float]] = {
        f"trainhost, {args.ranks} ranks": lambda: time_ours(args.ranks),
        "trainhost, 1 rank": lambda: time_ours(1),
        f"DDP, {args.ranks} ranks, eager": lambda: time_ddp(args.ranks, args.steps),
    }
    if not args.eager:
        name = f"DDP, {args.ranks} ranks, compiled"
        contenders[name] = lambda: time_ddp(args.ranks, args.steps, "--compile")
    print_ratios(contenders, args.rounds)


if __name__ == "__main__":
    main()
