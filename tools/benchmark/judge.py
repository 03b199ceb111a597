"""Times `trainhost judge` on MBXP's solutions against running each one plainly, with as many jobs.

Prints a Markdown table, and each problem on which the two disagree. judge starts with empty caches,
so its time includes precompiling headers. It also gets a wrong solution to every problem.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TRAINHOST_BUILD_DIR", ROOT / "build")) / "bin/trainhost"
TIMEOUT_SECONDS = 60

Problem = dict[str, str]


@dataclass(frozen=True)
class Language:
    problems: str
    source: str
    commands: list[list[str]]


LANGUAGES = {
    "python": Language("mbpp_release_v1.jsonl", "main.py", [["python3", "main.py"]]),
    "cpp": Language("mbcpp_release_v1.2.jsonl", "main.cpp", [["g++", "main.cpp"], ["./a.out"]]),
    "java": Language(
        "mbjp_release_v1.2.jsonl", "Main.java", [["javac", "Main.java"], ["java", "Main"]]
    ),
}


@dataclass(frozen=True)
class Round:
    passes: list[bool]
    seconds: float
    cpu_seconds: float


def timed(work: Callable[[], list[bool]]) -> Round:
    def cpu_seconds() -> float:
        return os.times().children_user + os.times().children_system

    start, cpu_start = time.perf_counter(), cpu_seconds()
    return Round(work(), time.perf_counter() - start, cpu_seconds() - cpu_start)


def solved_problems(language: Language, count: int) -> list[Problem]:
    """Those that have a solution, or `count` of them, evenly spaced."""
    lines = (ROOT / "data/mbxp" / language.problems).read_text().splitlines()
    solved = [problem for problem in map(json.loads, lines) if problem["canonical_solution"]]
    if not 0 < count < len(solved):
        return solved
    return [solved[i * len(solved) // count] for i in range(count)]


def passes_plainly(language: Language, problem: Problem) -> bool:
    program = problem["prompt"] + problem["canonical_solution"] + "\n" + problem["test"]
    if problem["language"] == "python":
        program += f"\ncheck({problem['entry_point']})\n"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, language.source).write_text(program)
        try:
            for command in language.commands:
                subprocess.run(
                    command,
                    cwd=folder,
                    input=b"",
                    capture_output=True,
                    check=True,
                    timeout=TIMEOUT_SECONDS,
                )
        except subprocess.SubprocessError:
            return False
    return True


def wrong_solution(problem: Problem) -> str:
    """A body that compiles, and returns a value of the right type that no test expects."""
    if problem["language"] == "python":
        last_line = problem["prompt"].splitlines()[-1]
        return last_line.removesuffix(last_line.lstrip()) + "return 'wrong'\n"
    is_java = problem["language"] == "java"
    kind = problem["prompt"].rpartition(f" {problem['entry_point']}(")[0].split()[-1].lower()
    if kind in ("bool", "boolean"):
        expected = re.findall(r"\b(true|false)\b", problem["test"].partition(" main(")[2])
        value = "false" if expected[-1:] == ["true"] else "true"
    else:
        known = {"int": "-987654", "double": "-987654.0", "string": '"wrong"'}
        value = known.get(kind, "null" if is_java else "{}")
    return f"return {value};\n}}\n" + ("}\n" if is_java else "")


def write_lines(path: Path, objects: list[Problem]) -> Path:
    path.write_text("".join(json.dumps(each) + "\n" for each in objects))
    return path


def judge(name: str, folder: Path, jobs: int, *flags: str | Path) -> list[bool]:
    command = [BINARY, "judge", "--runner", name, folder / "problems.jsonl", f"--jobs={jobs}"]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    result = subprocess.run([*map(str, command), *flags], env=environment, capture_output=True)
    if result.returncode != 0:
        sys.exit(result.stderr.decode())
    return [json.loads(line)["verdict"] == "passed" for line in result.stdout.splitlines()]


def compare(name: str, count: int, jobs: int) -> str:
    """A row of the table."""
    language = LANGUAGES[name]
    problems = solved_problems(language, count)
    with ThreadPoolExecutor(jobs) as pool:
        plain = timed(lambda: list(pool.map(lambda p: passes_plainly(language, p), problems)))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_lines(folder / "problems.jsonl", problems)
        ours = timed(lambda: judge(name, folder, jobs))
        samples = [{"task_id": p["task_id"], "completion": wrong_solution(p)} for p in problems]
        wrong = judge(name, folder, jobs, "--samples", write_lines(folder / "wrong", samples))

    agreements = 0
    for problem, theirs, mine in zip(problems, plain.passes, ours.passes, strict=True):
        agreements += theirs == mine
        if theirs != mine:
            where = "plainly" if theirs else "in judge"
            print(f"{problem['task_id']} passes only {where}", file=sys.stderr)
    return (
        f"| `{name}` | {len(problems)} | {sum(plain.passes)} | {agreements} | {sum(wrong)} "
        f"| {plain.seconds:.2f} s | {ours.seconds:.2f} s | {plain.seconds / ours.seconds:.2f}x "
        f"| {plain.cpu_seconds / ours.cpu_seconds:.2f}x |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench judge", description=__doc__)
    parser.add_argument("languages", nargs="*", choices=list(LANGUAGES), help="by default all")
    parser.add_argument("--problems", type=int, default=0, help="for each language; 0: all")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    subprocess.run([ROOT / "tools/get-data", "mbxp"], stdout=sys.stderr, check=True)
    print("| Runner | Solutions | Pass plainly | Agree | Wrong ones passed ", end="")
    print("| Plain | `judge` | Speed | In CPU time |\n|---|" + "---:|" * 8)
    for name in options.languages or LANGUAGES:
        print(compare(name, options.problems, options.jobs), flush=True)


if __name__ == "__main__":
    main()
