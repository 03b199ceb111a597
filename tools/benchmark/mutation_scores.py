"""Runs make-tests on a random sample of MBXP, and prints two Markdown tables.

The first has the mutation scores. The second has how many of MBXP's solutions in each language pass
the tests that were made from one language.
"""

import argparse
import json
import random
import re
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from judge import LANGUAGES
from running import BINARY, corpus, execute

GOOD_SCORE = 0.9
# Functions that are skipped for any other reason count as having failed.
NOT_PLAIN = re.compile("not plain|return nothing|without parameters|methods|no free function")

Row = dict[str, Any]


def read_rows(text: str) -> list[Row]:
    return [json.loads(line) for line in text.splitlines()]


def write_rows(path: Path, rows: Iterable[Row]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def number_of(name: str) -> str:
    """The 7 of MBPP/7, and of the function MBPP/7:3."""
    return name.partition("/")[2].partition(":")[0]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def make_tests(problems: list[Row], folder: Path) -> tuple[list[Row], str]:
    """The rows that it writes, and their cells in the first table."""
    source = write_rows(folder / "problems.jsonl", problems)
    execute(BINARY, "extract-functions", source, "--out", folder, "--held-out", 0)
    start = cpu_seconds()
    command = [str(BINARY), "make-tests", "train.jsonl", "--out", "tests.jsonl"]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    seconds = cpu_seconds() - start
    rows = read_rows((folder / "tests.jsonl").read_text())
    skips = re.findall(r"skipped functions (.*): (\d+)", log)
    functions = len(rows) + sum(int(count) for _, count in skips)
    plain = functions - sum(int(count) for reason, count in skips if NOT_PLAIN.search(reason))
    scores = [row["mutation_score"] for row in rows if row["mutants"] > 0]
    good = sum(score >= GOOD_SCORE for score in scores)
    return rows, (
        f"{functions} | {plain} | {len(rows)} | {good} ({good / plain:.0%}) "
        f"| {statistics.mean(scores):.3f} | {statistics.median(row['mutants'] for row in rows)} "
        f"| {seconds / functions:.2f} s"
    )


def passes(rows: list[Row], language: str, problems: dict[str, Row], folder: Path) -> str:
    solutions = ((row["TARGET_CLASS"], problems[number_of(row["TARGET_CLASS"])]) for row in rows)
    samples = write_rows(
        folder / f"{language}-samples.jsonl",
        ({"task_id": i, "completion": p["prompt"] + p["canonical_solution"]} for i, p in solutions),
    )
    tests = folder / "tests.jsonl"
    output, _ = execute(BINARY, "judge", "--runner", language, tests, "--samples", samples)
    (folder / f"{language}-verdicts.jsonl").write_text(output)
    return f"{sum(each['verdict'] == 'passed' for each in read_rows(output))} of {len(rows)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench mutation_scores", description=__doc__)
    parser.add_argument("--problems", type=int, default=200, help="for each language")
    parser.add_argument("--judged", type=int, default=40, help="of those, for the second table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the tests and the verdicts")
    parser.add_argument("--synthetic", type=Path, help="tools/make-functions' folder, not MBXP")
    options = parser.parse_args()
    if options.synthetic:
        files = {name: options.synthetic / f"test.{name}.jsonl" for name in LANGUAGES}
    else:
        files = {name: corpus("mbxp") / each.problems for name, each in LANGUAGES.items()}
    solved = {
        name: {
            number_of(problem["task_id"]): problem
            for problem in read_rows(file.read_text())
            if problem["canonical_solution"]
        }
        for name, file in files.items()
    }

    def is_comparable(row: Row, source: str) -> bool:
        """Whether it tests a problem's own function, which all languages have a solution for."""
        number = number_of(row["TARGET_CLASS"])
        prompt, entry = (solved[source][number][key] for key in ("prompt", "entry_point"))
        line = prompt.split("\n")[int(row["TARGET_CLASS"].rpartition(":")[2]) - 1 :][:1]
        return entry in "".join(line) and all(number in each for each in solved.values())

    print("| Language | Functions | Over plain types | With tests | Score of 0.9 or more ", end="")
    print("| Mean score | Median mutants | CPU time each |\n|---|" + "---:|" * 7)
    second = ["\n| Tests from | " + " | ".join(solved) + " |\n|---|" + "---:|" * len(solved)]
    with tempfile.TemporaryDirectory() as temporary:
        for source, problems in solved.items():
            folder = (options.keep or Path(temporary)) / source
            folder.mkdir(parents=True)
            draw = random.Random(options.seed)
            sample = draw.sample(list(problems.values()), min(options.problems, len(problems)))
            rows, cells = make_tests(sample, folder)
            print(f"| `{source}` | {cells} |", flush=True)
            judged = [row for row in rows if is_comparable(row, source)][: options.judged]
            rates = (passes(judged, name, solved[name], folder) for name in solved)
            second.append(f"| `{source}` | {' | '.join(rates)} |")
    print("\n".join(second))


if __name__ == "__main__":
    main()
