"""Extracts functions from Python, C++ and Java, without their comments, as JSON lines.

Each line has "id", "language" and "text", for the `jsonl` dataset, and "obfuscated" and
"dictionary", for the `parallel` dataset and the `deobfuscation` task.
"""

import argparse
import hashlib
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from own_files import check_replaceable

from .sources import InputError, Source, read_sources
from .syntax import find_functions

SPLITS = ("train", "valid", "test")
FIELDS = ("id", "language", "text", "obfuscated", "dictionary")
PLACEHOLDER = re.compile(r"\b(CLASS|FUNC|VAR)_\d+\b")

Record = dict[str, str]


def digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def extract(sources: Iterable[Source], skipped: Counter[str]) -> Iterator[tuple[Source, Record]]:
    seen: set[int] = set()
    for source in sources:
        functions = list(find_functions(source.code, source.language))
        skipped["sources without a function"] += not functions
        for function in functions:
            text = function.text()
            obfuscated, dictionary = function.obfuscate()
            fingerprint = digest("".join(obfuscated.split()))
            if function.is_broken:
                skipped["functions that do not parse"] += 1
            elif PLACEHOLDER.search(text):
                skipped["functions that already spell a placeholder"] += 1
            elif fingerprint in seen:
                skipped["duplicates, up to names and layout"] += 1
            else:
                seen.add(fingerprint)
                record = {"id": f"{source.name}:{function.line}", "language": source.language}
                yield source, record | dict(text=text, obfuscated=obfuscated, dictionary=dictionary)


def split_of(source: Source, held_out: float) -> str:
    place = digest(source.group) / 2**64
    return "test" if place < held_out else "valid" if place < 2 * held_out else "train"


def write(records: Iterable[tuple[Source, Record]], folder: Path, held_out: float) -> Counter[str]:
    """Files that are already in the folder are replaced only when all has gone well."""
    written: Counter[str] = Counter()
    for split in SPLITS:
        check_replaceable(folder / f"{split}.jsonl", FIELDS)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as temporary, ExitStack() as stack:
        paths = {split: Path(temporary, f"{split}.jsonl") for split in SPLITS}
        files = {
            s: stack.enter_context(path.open("w", encoding="utf-8")) for s, path in paths.items()
        }
        for source, record in records:
            split = split_of(source, held_out)
            print(json.dumps(record, ensure_ascii=False), file=files[split])
            written[split] += 1
        if not written:
            raise InputError("found no function")
        stack.close()
        for path in paths.values():
            path.replace(folder / path.name)
    return written


def main() -> int:
    parser = argparse.ArgumentParser(prog="extract-functions", description=__doc__)
    parser.add_argument(
        "paths", nargs="+", type=Path, help="source files, folders of them, or MBXP JSON lines"
    )
    parser.add_argument(
        "--out", type=Path, required=True, help="the folder for train, valid and test.jsonl"
    )
    parser.add_argument(
        "--held-out",
        type=float,
        default=0.05,
        metavar="SHARE",
        help="the share of the files or problems for valid, and again for test (default: 0.05)",
    )
    arguments = parser.parse_args()
    if not 0 <= arguments.held_out <= 0.5:
        parser.error("--held-out must be from 0 to 0.5")

    skipped: Counter[str] = Counter()
    sources = (source for path in arguments.paths for source in read_sources(path, skipped))
    try:
        written = write(extract(sources, skipped), arguments.out, arguments.held_out)
    except (InputError, OSError) as error:
        print(f"extract-functions: {error}", file=sys.stderr)
        return 2
    finally:
        for reason, count in sorted((+skipped).items()):
            print(f"Skipped {reason}: {count}", file=sys.stderr)
    print("Wrote", ", ".join(f"{split}: {written[split]}" for split in SPLITS), file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
