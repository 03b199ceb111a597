"""Counts the memory traffic of a GPU step outside its matrix products and attention.

The simulated GPU traces small steps at the model's true width and vocabulary. Each operator's bytes
are linear in the layers and in the tokens, so four traces give those of the whole step.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from rounds import print_heading, print_row
from running import BINARY, ROOT, set_flags

SIMULATOR = BINARY.parent.parent / "tests/simulated_gpu/bin/trainhost"
# Each model's config, layers and tokens in a step.
MODELS = {"GPT-2 124M": ("gpt2", 12, 16 * 1024), "Llama 1.1B": ("llama", 22, 8 * 2048)}
LENGTH = 64
DROPOUT = {"model.dropout": 0.1, "model.attention_dropout": 0.1}


def is_counted(operator: str) -> bool:
    return operator not in ("mm", "addmm", "addmm_", "bmm") and "attention" not in operator


def steps_in(trace: Iterable[str]) -> Iterator[Counter[str]]:
    """The bytes of each operator between two waits, where there is a loss and an update."""
    step: Counter[str] = Counter()
    for event, name, *size in (line.split() for line in trace if " " in line):
        if event == "launch":
            step[name] += int(size[0])
        elif event == "wait":
            if step["adamw"] and step["cross_entropy"]:
                yield step
            step = Counter()


def trace_step(config: str, settings: Mapping[str, object]) -> Counter[str]:
    """The bytes of each operator in the second step. The first also checks the kernels."""
    with tempfile.TemporaryDirectory() as folder:
        tokens = Path(folder, "tokens.bin")
        ids = random.Random(1).choices(range(1, 1000), k=64 * LENGTH)
        tokens.write_bytes(array("H", ids).tobytes())
        own = {"run.dir": Path(folder, "run"), "run.device": "cuda", "data.corpus.train": tokens}
        flags = set_flags({**own, "task.clm.length": LENGTH, **settings})
        command = [str(SIMULATOR), "run", str(ROOT / f"configs/bench/{config}.toml"), *flags]
        environment = os.environ | {"SIMULATED_GPU_TRACE": "/dev/stdout"}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            assert process.stdout and process.stderr
            second = next(islice(steps_in(process.stdout), 1, None), None)
            process.kill()  # Its checkpoint would take longer than its steps.
            if second is not None:
                return second
            sys.exit(f"{process.stderr.read()}bench: no step was traced")


def whole_step(config: str, layers: int, tokens: int, more: Mapping[str, object]) -> Counter[str]:
    total: Counter[str] = Counter()
    rows = tokens // LENGTH
    # A linear function f has f(n) = (2 - n) f(1) + (n - 1) f(2).
    for few_layers, of_layers in (1, 2 - layers), (2, layers - 1):
        for few_rows, of_rows in (1, 2 - rows), (2, rows - 1):
            sizes = {"model.layers": few_layers, "task.clm.batch_size": few_rows}
            for name, size in trace_step(config, {**sizes, **more}).items():
                total[name] += of_layers * of_rows * size if is_counted(name) else 0
    return total


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench traffic", description=__doc__)
    parser.add_argument("configs", nargs="*", default=["gpt2", "llama"], help="by default both")
    args = parser.parse_args()
    print_heading("Model", "Dropout", "Traffic", "The largest parts")
    for name, (config, layers, tokens) in MODELS.items():
        for more in ({}, DROPOUT) if config in args.configs else ():
            step = whole_step(config, layers, tokens, more)
            parts = ", ".join(f"`{each}` {size / 1e9:.1f}" for each, size in step.most_common(10))
            print_row(name, "0.1" if more else "0", f"{step.total() / 1e9:.1f} GB", parts)


if __name__ == "__main__":
    main()
