"""Unit tests for a derived function, as problems in MBXP's format."""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .grammar import Function

CASES = 10
# The cases are picked from this many, for the mutants that they tell from the function.
TRIED = 40
MUTATIONS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="} | {
    "+": "-",
    "-": "+",
    "*": "+",
    "%": "//",
    "//": "%",
    "+=": "-=",
    "-=": "+=",
    "and": "or",
    "or": "and",
    "min": "max",
    "max": "min",
}
WORD = re.compile(r"(?<= )(?:m(?:in|ax)(?=\()|\S+)")

Arguments = tuple[int | list[int], int]


@dataclass(frozen=True)
class Case:
    arguments: Arguments
    result: int


def compiled(python: str) -> Callable[..., int]:
    defined: dict[str, Callable[..., int]] = {}
    exec(python, {}, defined)
    return next(iter(defined.values()))


def mutants(python: str) -> Iterator[str]:
    """The function with one operator changed, in each way that still ends."""
    for word in WORD.finditer(python):
        in_while = python[: word.start()].rpartition("\n")[2].lstrip().startswith("while")
        if word[0] in MUTATIONS and not in_while:
            yield python[: word.start()] + MUTATIONS[word[0]] + python[word.end() :]


def draw_cases(function: Function, rng: random.Random) -> list[Case] | None:
    """Cases that every mutant fails, or None, as for a function with dead code."""

    def draw() -> Arguments:
        array = [rng.randrange(10) for _ in range(rng.randint(1, 4))]
        return array if "vector" in function.code["cpp"] else array[0], rng.randrange(10)

    original = compiled(function.code["python"])
    tried = [Case(arguments, original(*arguments)) for arguments in (draw() for _ in range(TRIED))]
    cases: list[Case] = []
    for mutant in map(compiled, mutants(function.code["python"])):
        killer = next((case for case in cases + tried if is_killed(mutant, case)), None)
        if killer is None:
            return None
        if killer not in cases:
            cases.append(killer)
    for case in tried:
        if len(cases) < CASES and case not in cases:
            cases.append(case)
    return cases if len({case.result for case in cases}) > 1 else None


def is_killed(mutant: Callable[..., int], case: Case) -> bool:
    return mutant(*case.arguments) != case.result


def literal(value: int | list[int], language: str) -> str:
    if language == "python":
        return repr(value)
    if isinstance(value, list):
        return ("new int[]" if language == "java" else "") + "{" + repr(value)[1:-1] + "}"
    return repr(value).lower()


# What comes before the function, what comes after it, one assertion, and the tests around those.
LAYOUTS = {
    "python": (
        "",
        "\n",
        "    assert candidate({arguments}) == {result}\n",
        "def check(candidate):\n{}",
    ),
    "cpp": (
        "#include <bits/stdc++.h>\nusing namespace std;\n\n",
        "\n",
        "    assert({name}({arguments}) == {result});\n",
        "int main() {{\n{}}}\n",
    ),
    "java": (
        "class Solution {\n",
        "\n}\n",
        "        if (Solution.{name}({arguments}) != {result}) throw new AssertionError();\n",
        "class Main {{\n    public static void main(String[] args) {{\n{}    }}\n}}\n",
    ),
}


def problem(task_id: str, function: Function, cases: list[Case], language: str) -> dict[str, Any]:
    before, after, assertion, tests = LAYOUTS[language]
    signature, body = function.code[language].split("\n", 1)
    name = signature.partition("(")[0].split()[-1]
    assertions = (
        assertion.format(
            name=name,
            arguments=", ".join(literal(value, language) for value in case.arguments),
            result=literal(case.result, language),
        )
        for case in cases
    )
    return {
        "task_id": task_id,
        "language": language,
        "entry_point": name,
        "prompt": f"{before}{signature}\n",
        "canonical_solution": body + after,
        "test": tests.format("".join(assertions)),
    }
