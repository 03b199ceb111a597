"""Measures how preparation time and peak memory grow with the corpus and with the steps.

A tiny model trains on text that GPT-2's tokenizer has not yet seen. Prints a Markdown table.
"""

import argparse
import json
import tempfile
from pathlib import Path

from rounds import print_heading, print_row
from running import BINARY, execute, hub_model, set_flags
from tokenizing import write_text

CONFIG = """
[tokenizer]
plugin = "huggingface"

[data.text]
plugin = "text"
train = "text.txt"

[model]
plugin = "gpt"
layers = 1
heads = 2
width = 16
context = 32

[task.clm]
batch_size = 2
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench growth", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="of the larger corpus")
    parser.add_argument("--steps", type=int, default=2000, help="of the longer run")
    args = parser.parse_args()
    vocabulary = hub_model("distilbert/distilgpt2") / "tokenizer.json"
    print_heading("Corpus", "Token cache", "Steps", "Before step 1", "Peak memory")
    for megabytes in (args.megabytes // 10, args.megabytes):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_text(folder / "text.txt", megabytes)
            (folder / "growth.toml").write_text(CONFIG)
            for cache, steps in (("cold", args.steps // 10), ("warm", args.steps)):
                settings = {"run.dir": folder / cache, "run.cache_dir": folder / "cache"}
                flags = set_flags({"tokenizer.file": vocabulary, "train.steps": steps, **settings})
                _, peak = execute(BINARY, "run", folder / "growth.toml", *flags)
                seconds = json.loads((folder / cache / "status.json").read_text())["seconds"]
                figures = f"{seconds['starting']:.1f} s", f"{peak / 1e6:.0f} MB"
                print_row(f"{megabytes:,} MB", cache, f"{steps:,}", *figures)


if __name__ == "__main__":
    main()
