import json
import subprocess
import sys

import pytest
from harness import BINARY, ROOT, corpus
from plugins.runners.judging import arguments, json_lines

HARNESS = """def f_gold(n):
    return n + %d
#TOFILL
print("#Results: %%i, 1" %% (f_filled(1) == f_gold(1) == 2))
"""
PROBLEM = {
    "task_id": "HumanEval/0",
    "prompt": "def one():\n",
    "canonical_solution": "    return 1\n",
    "test": "def check(candidate):\n    assert candidate() == 1\n",
}


def judge(trainhost, samples, *flags, code=0):
    problems = json_lines([PROBLEM, PROBLEM | {"task_id": "HumanEval/1"}])
    command = ["judge", "--runner", "python", trainhost.write("problems.jsonl", problems)]
    return trainhost(*command, "--samples", trainhost.write("s", samples), *flags, code=code)


def samples_returning(*values, task_id="HumanEval/0"):
    return json_lines({"task_id": task_id, "completion": f"    return {v}"} for v in values)


def test_pass_at_k(trainhost):
    result = judge(trainhost, samples_returning(1, 2, 3, 1, 4), "--k", "1,2", "--k", "5")
    verdicts = [json.loads(line)["verdict"] for line in result.stdout.splitlines()]
    assert verdicts == ["passed", "failed", "failed", "passed", "failed"]
    assert result.stderr.endswith("pass@1 0.4000\npass@2 0.7000\npass@5 1.0000\n")
    assert "5 samples of 1 problems: 3 failed, 2 passed" in result.stderr
    assert "1 problems have no sample" in result.stderr


@pytest.mark.parametrize(
    ("samples", "flags", "cause"),
    [
        (samples_returning(1, 2), ["--k=3"], "pass@3 needs 3 samples of each problem"),
        (samples_returning(1, task_id="0"), [], "s:1: there is no problem '0'"),
        ('\n{"task_id": "HumanEval/0", "answer": ""}', [], "s:2: each line must be"),
        (samples_returning(1), ["--timeout=0"], "runner.python.timeout must be"),
    ],
)
def test_bad_input_is_named(trainhost, samples, flags, cause):
    assert cause in judge(trainhost, samples, *flags, code=2).stderr


def test_codegeex_s_samples_are_read(trainhost):
    assert (
        '"passed"'
        in judge(trainhost, samples_returning(1).replace("completion", "generation")).stdout
    )


def test_a_folder_of_harnesses_with_no_environment(trainhost):
    trainhost.write("harnesses/RIGHT.py", HARNESS % 1)
    trainhost.write("harnesses/BROKEN.py", HARNESS % 2)
    trainhost.write("harnesses/README", "Two problems.")
    command = [BINARY, "judge", "--runner", "python", "harnesses"]
    only_cache = {"XDG_CACHE_HOME": trainhost.env["XDG_CACHE_HOME"]}
    result = subprocess.run(command, cwd=trainhost.path, env=only_cache, capture_output=True)
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(each["task_id"], each["verdict"]) for each in found] == [
        ("BROKEN", "failed"),
        ("RIGHT", "passed"),
    ]
    assert b"left out: 1 " in result.stderr


def test_a_runner_from_a_config(trainhost):
    config = trainhost.write(
        "exp.toml", "[runner.quick]\nplugin='python'\nlang='python'\ntimeout=0.5"
    )
    slow = PROBLEM | {"canonical_solution": "    import time; time.sleep(5); return 1"}
    problems = trainhost.write("problems.jsonl", json_lines([slow]))
    assert '"timeout"' in trainhost("judge", "--runner=quick", "--config", config, problems).stdout


def test_agreement_with_plain_python_on_mbxp(trainhost):
    corpus("mbxp")
    command = [sys.executable, ROOT / "tools/benchmark/judge.py", "python", "--problems=60"]
    result = subprocess.run(command, env=trainhost.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    solutions, passing, agreeing, wrong_passed = map(int, result.stdout.split("|")[-9:-5])
    assert (solutions, agreeing, wrong_passed) == (60, 60, 0)
    assert passing > 50


def test_the_tokenised_form_is_stated_or_marked_and_never_guessed_from_spaces(trainhost):
    tests = "//TOFILL\nint main() { return f_filled() - 2; }"
    unmarked = "int f ( ) { return sizeof ( \" a \" ) + '0' - 48 ; }"
    marked = unmarked.replace(" a ", " ▁ ")

    def passes(*flags):
        command = arguments(trainhost, "cpp", [(tests, unmarked), (tests, marked)])
        return ['"passed"' in line for line in trainhost(*command, *flags).stdout.splitlines()]

    assert passes() == [False, True]
    assert passes("--tokenized") == [True, True]
    assert passes("--set", "runner.cpp.tokenized=false") == [False, False]
