import json

import pytest
from harness import corpus
from plugins.datasets.inspector import INSPECTOR, dataset, records

PYTHON = {
    "task_id": "MBPP/7",
    "prompt": 'import math\n\ndef twice(x):\n  """Doubles."""\n',
    "canonical_solution": "  return 2 * x\n",
    "test": "def check(candidate):\n  assert candidate(1) == 2\n",
}
JAVA = {
    "task_id": "MBJP/7",
    "prompt": "class Twice {\n  /** Doubles. */\n  static int twice(int x) {\n",
    "canonical_solution": "    return 2 * x;\n  }\n}",
    "test": "class Main { }",
}
TRANSLATED = {
    "TARGET_CLASS": "A",
    "python_translated_tests": "#TOFILL\nassert f_filled(1) == 2",
    "mutation_score": 0.5,
    "asserts_count": 3,
}


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def test_languages_are_joined_by_number(trainhost):
    files = {
        "python": trainhost.write("a", lines(PYTHON | {"task_id": "MBPP/1"}, PYTHON)),
        "java": trainhost.write("b", lines(JAVA)),
    }
    direction = {"task.inspector.from": "python", "task.inspector.to": "java"}
    record, _ = records(trainhost, dataset("code", files, prompt="java") | direction)
    assert record["id"] == "7"
    assert record["source"] == "def twice(x):\n  return 2 * x"
    assert record["target"] == "static int twice(int x) {\n  return 2 * x;\n}"
    assert record["prompt"] == JAVA["prompt"]
    assert "Main" in record["tests:java"] and "2 * x" not in record["tests:java"]


def test_sources_with_only_tests_for_another_language(trainhost):
    sources = trainhost.write("sources", "B | int g ( ) { }\nA | int f ( ) { }\n")
    tests = trainhost.write("tests", lines(TRANSLATED, TRANSLATED | {"TARGET_CLASS": "unused"}))
    changes = dataset("code", {"java": [sources, tests]}) | {"task.inspector.langs": ["java"]}
    untested, tested = records(trainhost, changes)
    assert set(tested) == {"id", "text", "tests:python", "mutation_score", "asserts"}
    assert (tested["id"], tested["text"]) == ("A", "int f ( ) { }")
    assert (tested["mutation_score"], tested["asserts"]) == ([0.5], [3])
    assert (untested["id"], untested["tests:python"]) == ("B", "")


def test_mbxp_has_its_counts(trainhost):
    names = {"python": "mbpp_*", "cpp": "mbcpp_*", "java": "mbjp_*"}
    files = {language: corpus("mbxp") / name for language, name in names.items()}
    direction = {"task.inspector.from": "cpp", "task.inspector.to": "java"}
    found = records(trainhost, dataset("code", files) | direction)
    assert len(found) == 974
    assert sum(all(each[side] for side in ("source", "target", "python")) for each in found) == 754


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (lines(PYTHON, PYTHON), {}, "problems:2: the problem 'MBPP/7' is given twice"),
        (lines(JAVA), {}, "problems:1: this problem is in java, not in python"),
        (lines({"task_id": 1, "code": ""}), {}, "problems:1: no field 'prompt'"),
        (lines(PYTHON), {"solutions": ["cpp"]}, "solutions names 'cpp'"),
        ("print(1)\n", {}, "problems holds no problem"),
    ],
)
def test_bad_input_is_named(trainhost, content, options, cause):
    changes = dataset("code", {"python": trainhost.write("problems", content)}, **options)
    assert cause in trainhost.refuses(INSPECTOR, changes)
