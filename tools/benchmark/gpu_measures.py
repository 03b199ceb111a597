"""What trainhost and its peer on a GPU are measured by, so that both are measured alike."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from rounds import print_heading, print_row

# A first step compiles, tunes and allocates, and CUDA graphs are recorded in the next few.
UNTIMED_STEPS = 10


def memory_bytes(process: int, is_on_gpu: bool) -> int:
    """On a GPU, all that is taken: tensors, the allocator's cache and CUDA's context.

    The allocator keeps what it took, so after a step this is the peak. Without a GPU, it is the
    process's peak resident memory.
    """
    if not is_on_gpu:
        status = Path(f"/proc/{process}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024
    gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    query = [
        "nvidia-smi",
        f"--id={gpu}",
        "--query-gpu=memory.used",
        "--format=csv,noheader,nounits",
    ]
    return int(subprocess.check_output(query)) * 2**20


def print_profile(spent: Mapping[str, tuple[int, float]]) -> None:
    """Prints the costliest of these, which are calls and microseconds by name."""
    total = sum(time for _, time in spent.values())
    print(f"\nOne step: {sum(calls for calls, _ in spent.values())} calls, {total / 1e3:.1f} ms\n")
    print_heading("ms", "Share", "Calls", "Name")
    for name, (calls, time) in sorted(spent.items(), key=lambda each: -each[1][1])[:40]:
        print_row(f"{time / 1e3:.2f}", f"{time / total:.1%}", str(calls), name[:160])
    print(flush=True)
