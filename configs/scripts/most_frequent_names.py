#!/usr/bin/env python3
"""Prints the subtoken F1 of guessing, for each placeholder, its commonest name in that language.

It is the baseline for deobfuscation.toml, and reads a folder written by tools/extract-functions.
"""

import argparse
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean


def names(path: Path) -> Iterator[tuple[tuple[str, str], str]]:
    for line in path.read_bytes().splitlines():
        function = json.loads(line)
        for placeholder, name in re.findall(r"(\w+) (\w+)", function["dictionary"]):
            yield (function["language"], placeholder), name


def subtoken_f1(guess: str, name: str) -> float:
    if guess == name:
        return 1
    one, other = (
        {part.lower() for part in re.split(r"_|(?=[A-Z])", each) if part} for each in (guess, name)
    )
    return 2 * len(one & other) / max(len(one) + len(other), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for place, name in names(folder / "train.jsonl"):
        counts[place][name] += 1
    guesses = {place: found.most_common(1)[0][0] for place, found in counts.items()}
    for split in ("valid", "test"):
        scored = names(folder / f"{split}.jsonl")
        score = mean(subtoken_f1(guesses.get(place, ""), name) for place, name in scored)
        print(f"{split}: {score:.4f}")


if __name__ == "__main__":
    main()
