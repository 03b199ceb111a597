"""Writes transcoder-mini's corpus: small synthetic functions with unit tests, from a seed.

A hash of a function's shape decides its split, so no shape of `valid` or `test` is ever trained on.
Only those two sets have translations: `exercises` has C++ functions with tests in each language,
and no function is in two of the monolingual files.
"""

import argparse
import hashlib
import itertools
import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from own_files import check_replaceable

from .grammar import LANGUAGES, Function, derive
from .unit_tests import Case, draw_cases, problem

SIZES = {"monolingual": 6000, "exercises": 2000, "valid": 100, "test": 150}


def split_of(shape: str) -> str:
    return {0: "test", 1: "valid"}.get(hashlib.sha256(shape.encode()).digest()[0] % 8, "train")


class Corpus:
    def __init__(self, seed: int, folder: Path) -> None:
        self.seed, self.folder = seed, folder
        self.seen: set[str] = set()

    def functions(self, name: str, split: str) -> Iterator[Function]:
        """New functions without end. Each set has a random stream of its own."""
        rng = random.Random(f"{self.seed} {name}")
        while True:
            function = derive(rng)
            if split_of(function.shape) == split and function.code["python"] not in self.seen:
                self.seen.add(function.code["python"])
                yield function

    def tested(self, name: str, split: str) -> Iterator[tuple[Function, list[Case]]]:
        """Functions with their tests. Outside training, each has another shape."""
        rng = random.Random(f"{self.seed} {name} cases")
        shapes: set[str] = set()
        for function in self.functions(name, split):
            if function.shape not in shapes and (cases := draw_cases(function, rng)):
                if split != "train":
                    shapes.add(function.shape)
                yield function, cases

    def write(self, name: str, lines: Iterable[dict[str, Any]]) -> None:
        rows, path = list(lines), self.folder / f"{name}.jsonl"
        try:
            check_replaceable(path, rows[0] if rows else ())
        except FileExistsError as error:
            raise SystemExit(f"make-functions: {error}") from None
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def write_problems(self, name: str, split: str, count: int, solved: Iterable[str]) -> None:
        drawn = list(itertools.islice(self.tested(name, split), count))
        for language in LANGUAGES:
            hidden = {} if language in solved else {"canonical_solution": None}
            problems = (
                problem(f"{name}/{number}", function, cases, language) | hidden
                for number, (function, cases) in enumerate(drawn, 1)
            )
            self.write(f"{name}.{language}", problems)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make-functions", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    for name, size in SIZES.items():
        parser.add_argument(f"--{name}", type=int, default=size, metavar="N", help=f"({size})")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    corpus = Corpus(options.seed, options.folder)
    corpus.write_problems("test", "test", options.test, LANGUAGES)
    corpus.write_problems("valid", "valid", options.valid, LANGUAGES)
    corpus.write_problems("exercises", "train", options.exercises, ["cpp"])
    for language in LANGUAGES:
        name = f"monolingual.{language}"
        functions = itertools.islice(corpus.functions(name, "train"), options.monolingual)
        corpus.write(name, ({"text": function.code[language]} for function in functions))


if __name__ == "__main__":
    main()
