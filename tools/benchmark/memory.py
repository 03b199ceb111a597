"""Measures how a rank's peak memory falls with each way of dividing the work.

The figure is the largest peak resident size of any rank, over start-up, two steps and a save, less
that of a tiny model. Prints a Markdown table, with the share of the first row that
arithmetic predicts.
"""

import argparse
import math
import random
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from running import BINARY, execute, set_flags

CONFIG = """
[data.text]
plugin = "text"
train = "text.txt"

[model]
plugin = "gpt"
heads = 4

[task.clm]
packing = "windows"

[train]
steps = 2
"""
TINY = {"model.layers": 4, "model.width": 8, "model.context": 8, "task.clm.batch_size": 4}
# Nearly all of it is weights, gradients and AdamW's two moments: four numbers for each parameter.
WEIGHTS = {"model.layers": 32, "model.width": 256, "model.context": 8, "task.clm.batch_size": 4}
# Nearly all of it is activations: 16 numbers for each token, layer and channel.
LAYERS = 16
ACTIVATIONS = {
    "model.layers": LAYERS,
    "model.width": 64,
    "model.context": 256,
    "task.clm.batch_size": 24,
}


@dataclass(frozen=True)
class Case:
    title: str
    predicted: float
    mesh: dict[str, int] = field(default_factory=dict)
    more: dict[str, object] = field(default_factory=dict)


SERIES = {
    "weights": (
        WEIGHTS,
        [
            Case("data 4", 1, {"data": 4}),
            Case("data 4, ZeRO-1", (2 + 2 / 4) / 4, {"data": 4}, {"parallel.zero": 1}),
            Case("data 4, ZeRO-2", (1 + 3 / 4) / 4, {"data": 4}, {"parallel.zero": 2}),
            Case("data 4, ZeRO-3", 1 / 4, {"data": 4}, {"parallel.zero": 3}),
            Case("tensor 2", 1 / 2, {"tensor": 2}),
            Case("pipeline 2", 1 / 2, {"pipeline": 2}),
        ],
    ),
    "activations": (
        ACTIVATIONS,
        [
            Case("one process", 1),
            Case("tensor 2", 1 / 2, {"tensor": 2}),
            Case("context 2", 1 / 2, {"context": 2}),
            Case("pipeline 2, afab", 1 / 2, {"pipeline": 2}, {"parallel.schedule": "afab"}),
            # Half of the layers, for two of the four passes.
            Case("pipeline 2, 1f1b", 1 / 4, {"pipeline": 2}),
            # Each layer's input, and all of one layer.
            Case("recompute", 1 / 16 + 1 / LAYERS, more={"train.recompute": "true"}),
        ],
    ),
}


def peak_bytes(model: dict[str, int], case: Case) -> int:
    """The peak resident memory of the largest rank, which wait4 reports for the launcher."""
    with tempfile.TemporaryDirectory() as folder:
        letters = random.Random(1).choices("abcdefg ", k=50_000)
        Path(folder, "text.txt").write_text("".join(letters))
        Path(folder, "memory.toml").write_text(CONFIG)
        settings = {"run.dir": f"{folder}/run", "run.cache_dir": f"{folder}/cache"}
        settings |= {"run.device": "cpu", "run.threads": "1"}
        mesh = {f"parallel.{axis}": size for axis, size in case.mesh.items()}
        flags = set_flags({**settings, **model, **case.more, **mesh})
        ranks = math.prod(case.mesh.values())
        return execute(BINARY, "run", f"{folder}/memory.toml", "--nproc", ranks, *flags)[1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench memory", description=__doc__)
    parser.add_argument("series", nargs="*", choices=SERIES, help="by default both")
    series = parser.parse_args().series or SERIES
    tiny_alone, tiny_on_ranks = (peak_bytes(TINY, Case("", 1, {"data": n})) for n in (1, 2))
    print("| Mostly | Mesh | Peak MB | Share | Predicted |\n|---|---|---|---|---|", flush=True)
    for name in series:
        model, cases = SERIES[name]
        peaks: list[int] = []
        for case in cases:
            peaks.append(peak_bytes(model, case) - (tiny_on_ranks if case.mesh else tiny_alone))
            shares = f"{peaks[-1] / peaks[0]:.2f} | {case.predicted:.2f}"
            print(f"| {name} | {case.title} | {peaks[-1] / 1e6:.0f} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
