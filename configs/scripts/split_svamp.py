#!/usr/bin/env python3
"""Splits SVAMP.json into train.json, valid.json and test.json beside it, for grpo.toml.

Many of its problems are variations of one story, so those that start alike stay together.
"""

import argparse
import json
import re
import zlib
from pathlib import Path

SPLITS = ["test"] * 3 + ["valid"] + ["train"] * 6


def split_of(body: str) -> str:
    start = " ".join(re.findall("[a-z]+", body.lower())[:2])
    return SPLITS[zlib.crc32(start.encode()) % len(SPLITS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    problems = json.loads((folder / "SVAMP.json").read_text())
    for split in dict.fromkeys(SPLITS):
        own = [each for each in problems if split_of(each["Body"]) == split]
        (folder / f"{split}.json").write_text(json.dumps(own, indent=1))
        print(f"{split}.json: {len(own)} problems")


if __name__ == "__main__":
    main()
