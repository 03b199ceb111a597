"""Reads code from files, folders and MBXP or HumanEval JSON lines."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .syntax import GRAMMARS

SUFFIXES = {".py": "python", ".java": "java"} | dict.fromkeys(
    (".cpp", ".cc", ".cxx", ".hpp", ".hh", ".h"), "cpp"
)


class InputError(Exception):
    pass


@dataclass(frozen=True)
class Source:
    name: str
    # Sources of one group are never divided between splits.
    group: str
    language: str
    code: str


def read_sources(path: Path, skipped: Counter[str]) -> Iterator[Source]:
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            if file.suffix in SUFFIXES and file.is_file():
                yield from read_code(file, str(file.relative_to(path)), skipped)
    elif not path.exists():
        raise InputError(f"{path} does not exist")
    elif path.suffix == ".jsonl":
        yield from read_problems(path, skipped)
    elif path.suffix in SUFFIXES:
        yield from read_code(path, path.name, skipped)
    else:
        raise InputError(
            f"{path}: give a folder, or a file ending in {', '.join(SUFFIXES)} or .jsonl"
        )


def read_code(path: Path, name: str, skipped: Counter[str]) -> Iterator[Source]:
    try:
        yield Source(name, name, SUFFIXES[path.suffix], path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        skipped["files that are not UTF-8"] += 1


def read_problems(path: Path, skipped: Counter[str]) -> Iterator[Source]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                problem = json.loads(line)
                name, prompt = str(problem["task_id"]), problem["prompt"]
                solution, language = (
                    problem["canonical_solution"],
                    problem.get("language", "python"),
                )
                code = solution and (prompt + solution).replace("\r\n", "\n")
            except KeyError as missing:
                raise InputError(f"{path}:{number}: no field {missing}") from None
            except (ValueError, TypeError) as error:
                raise InputError(f"{path}:{number}: not a problem in JSON ({error})") from None
            if language not in GRAMMARS:
                raise InputError(f"{path}:{number}: '{language}' is none of {', '.join(GRAMMARS)}")
            if code:
                # MBPP/7, MBJP/7 and MBCPP/7 are one problem.
                yield Source(name, name.rpartition("/")[2], language, code)
            else:
                skipped["problems without a solution"] += 1
