"""`trainhost tokenize` against the tokenizers library, with GPT-2's vocabulary.

Our time is the whole command's, printing included. The peer's leaves out its start.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from rounds import alternate, print_speedup
from running import BINARY, ROOT, corpus, execute, hub_model, run_script


def write_text(path: Path, megabytes: int) -> None:
    """Paragraphs of lines drawn from Shakespeare and from Multi30k's English and German."""
    files = [
        corpus("tinyshakespeare") / "input.txt",
        *corpus("multi30k-tok").glob("train.*.[de][en]"),
    ]
    lines = [line for file in sorted(files) for line in file.read_bytes().splitlines() if line]
    rng = random.Random(1)
    with path.open("wb") as text:
        while text.tell() < megabytes * 1e6:
            text.write(b" ".join(rng.choices(lines, k=8)) + b"\n")


def compare_tokenizing(args: argparse.Namespace) -> None:
    vocabulary = hub_model("distilbert/distilgpt2") / "tokenizer.json"
    config = ROOT / "configs/bench/distilgpt2.toml"
    counts: set[int] = set()

    def time_trainhost() -> float:
        begun = time.perf_counter()
        ids, _ = execute(
            BINARY, "tokenize", config, f"--set=run.threads={args.threads}", stdin=text
        )
        seconds = time.perf_counter() - begun
        counts.add(ids.count(",") + ids.count("\n"))
        return seconds

    def time_peer() -> float:
        result = json.loads(run_script("tokenizing_peer.py", vocabulary, text, args.threads)[0])
        counts.add(result["tokens"])
        return float(result["seconds"])

    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "text.txt")
        write_text(text, 100)
        contenders = {"trainhost": time_trainhost, "tokenizers": time_peer}
        ours, theirs = alternate("tokenising", contenders, args.rounds).values()
    if len(counts) > 1:
        sys.exit(f"bench: the two sides count different numbers of tokens: {counts}")
    print_speedup("Tokenising 100 MB", ours, "tokenizers", theirs, f"{counts.pop():,} tokens")
