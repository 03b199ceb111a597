"""Problems and samples for `trainhost judge`."""

import json
import time
from pathlib import Path

from harness import settings

# Each wants a function that squares a number.
SQUARE = {
    "python": "#TOFILL\nassert f_filled(3) == 9\nassert f_filled(4) == 16\n",
    "cpp": "#include <cassert>\n//TOFILL\n"
    "int main() { assert(f_filled(3) == 9); assert(f_filled(4) == 16); }\n",
    "java": "public class Squares {\n//TOFILL\npublic static void main(String[] arguments) {\n"
    "if (f_filled(3) != 9 || f_filled(4) != 16) throw new AssertionError(); } }\n",
}
RIGHT = "def square(x): return x * x"


def json_lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def arguments(trainhost, language, samples, **options):
    """`samples` are pairs of a test program, or a HumanEval problem, and a candidate."""
    problems = [
        tests | {"task_id": f"p{i}"}
        if isinstance(tests, dict)
        else {"TARGET_CLASS": f"p{i}", f"{language}_translated_tests": tests}
        for i, (tests, _) in enumerate(samples)
    ]
    completions = [{"task_id": f"p{i}", "completion": code} for i, (_, code) in enumerate(samples)]
    return [
        *("judge", "--runner", language, trainhost.write("problems.jsonl", json_lines(problems))),
        *("--samples", trainhost.write("samples.jsonl", json_lines(completions))),
        *settings({f"runner.{language}.{key}": value for key, value in options.items()}),
    ]


def rulings(trainhost, language, samples, **options):
    result = trainhost(*arguments(trainhost, language, samples, **options))
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert [ruling["task_id"] for ruling in found] == [f"p{i}" for i in range(len(samples))]
    return found


def expect(trainhost, language, cases, **options):
    """Judges (tests, candidate, verdict) cases in one go, and returns their details."""
    found = rulings(trainhost, language, [case[:2] for case in cases], **options)
    surprises = [
        (candidate, verdict, ruling)
        for (_, candidate, verdict), ruling in zip(cases, found, strict=True)
        if ruling["verdict"] != verdict
    ]
    assert not surprises, "\n".join(map(str, surprises))
    return [ruling["detail"] for ruling in found]


def squaring(*lines):
    """A right Python candidate that first does something else."""
    return SQUARE["python"], "\n".join(["import os, sys, time", *lines, RIGHT])


def processes_named(name):
    """The living processes that gave themselves this name."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            status = (folder / "stat").read_text()
        except OSError:
            continue
        if f"({name}) " in status and f"({name}) Z" not in status:
            found.append(int(folder.name))
    return found


def take_name(name):
    return f"with open('/proc/self/comm', 'w') as file: file.write('{name}')"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
