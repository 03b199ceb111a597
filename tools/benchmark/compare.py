"""Measures trainhost and its peers in alternation, on the same threads, and prints a table.

A ratio is of medians, with the lowest and the highest of a single round. It is the peer's time over
ours, unless the row says otherwise. PyTorch counts as the better of its eager and compiled forms.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from decoding import compare_decoding
from rounds import print_heading
from smollm2 import compare_pretrained_steps, compare_requests, compare_samples, compare_streams
from tokenizing import compare_tokenizing
from training import UNTIMED_STEPS, WORKLOADS, compare_precisions, compare_starts, compare_steps

PARTS: dict[str, Callable[[argparse.Namespace], None]] = {
    **{name: partial(compare_steps, name) for name in WORKLOADS},
    **{name: partial(compare_pretrained_steps, name) for name in ("lora", "full")},
    "samples": compare_samples,
    "stream": compare_streams,
    "requests": compare_requests,
    "start": compare_starts,
    "decoding": compare_decoding,
    "tokenizing": compare_tokenizing,
    "bf16": compare_precisions,
}

# These variables restrict our kernels, ATen, MKL, oneDNN and CTranslate2 to AVX2.
ONLY_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description=__doc__,
        epilog="Other tables: tools/bench sft, grpo, growth, scaling, memory, judge, "
        "mutation_scores or gpu.",
    )
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, help=f"the first {UNTIMED_STEPS} are not timed")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--eager", action="store_true", help="do not try torch.compile")
    parser.add_argument(
        "--avx2", action="store_true", help="keep all but llama.cpp from using AVX-512"
    )
    parser.add_argument("--baseline", type=Path, help="another trainhost, for steps and requests")
    args = parser.parse_args()
    if args.steps is not None and args.steps <= UNTIMED_STEPS:
        parser.error(f"--steps must exceed {UNTIMED_STEPS}")
    if args.rounds < 1 or args.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    if args.avx2:
        os.environ.update(ONLY_AVX2)

    print_heading("Work", "trainhost", "Peer", "Ratio", "Remark")
    for name in args.parts or PARTS:
        PARTS[name](args)


if __name__ == "__main__":
    main()
