"""Fine-tunes SmolLM2 with LoRA by configs/chat.toml, and by TRL, in alternation.

Both train for as many steps of 8 conversations. A time is that of the whole command, which loads
the model, trains and saves. peft scores both adapters, on the answers of the same held-out rows.
TRL computes in bf16 if the processor has it, and otherwise in fp32, as trainhost always does here.
"""

import argparse
import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from rounds import alternate, duration, print_heading, print_row, ratio
from running import BINARY, ROOT, corpus, execute, hub_model, run_script, set_flags

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HELD_OUT = 55


@dataclass
class Result:
    seconds: float
    peak_bytes: float
    loss: float


def split_rows(folder: Path) -> None:
    rows = json.loads((corpus("instructions") / "instruction-data.json").read_text())
    (folder / "train.json").write_text(json.dumps(rows[:-HELD_OUT]))
    (folder / "valid.json").write_text(json.dumps(rows[-HELD_OUT:]))


def held_out_loss(folder: Path, adapter: Path) -> float:
    return float(run_script("sft_peer.py", "score", MODEL, folder / "valid.json", adapter)[0])


def run_trainhost(folder: Path, steps: int) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        run, adapter = Path(scratch) / "run", Path(scratch) / "adapter"
        files = {f"data.chats.{split}": folder / f"{split}.json" for split in ("train", "valid")}
        flags = set_flags(files | {"run.dir": run, "train.steps": steps})
        begun = time.perf_counter()
        _, peak_bytes = execute(BINARY, "run", ROOT / "configs/chat.toml", *flags)
        seconds = time.perf_counter() - begun
        execute(BINARY, "export", run, adapter, "--adapter")
        return Result(seconds, peak_bytes, held_out_loss(folder, adapter))


def run_trl(folder: Path, steps: int, *flags: str) -> Result:
    with tempfile.TemporaryDirectory() as adapter:
        arguments = "train", MODEL, folder / "train.json", adapter, "--steps", steps, *flags
        begun = time.perf_counter()
        _, peak_bytes = run_script("sft_peer.py", *arguments)
        return Result(time.perf_counter() - begun, peak_bytes, held_out_loss(folder, Path(adapter)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench sft", description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=131, help="by default one epoch")
    args = parser.parse_args()
    hub_model(MODEL)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        split_rows(folder)
        contenders = {
            "trainhost": lambda: run_trainhost(folder, args.steps),
            "TRL, by default": lambda: run_trl(folder, args.steps),
            "TRL, tuned": lambda: run_trl(folder, args.steps, "--tuned"),
        }
        results = alternate("sft", contenders, args.rounds)

    print_heading("Trainer", "Held-out loss", "Time", "Ours over it", "Memory", "Ours over it")
    for name, rounds in results.items():
        seconds, peaks = [each.seconds for each in rounds], [each.peak_bytes for each in rounds]
        print_row(
            name,
            f"{median(each.loss for each in rounds):.4f}",
            duration(seconds),
            ratio([each.seconds for each in results["trainhost"]], seconds),
            f"{median(peaks) / 1e9:.2f} GB",
            ratio([each.peak_bytes for each in results["trainhost"]], peaks),
        )


if __name__ == "__main__":
    main()
