import json
import secrets

import pytest
from harness import Run
from plugins.runners.judging import processes_named, take_name, wait_until

from plugins.tasks import toys

RIGHT, WRONG, RAISES, BROKEN = "def f():return 1", "def f():return 2", "def f():1%0", "def f():)"
BEAMS_AND_SAMPLES = [
    ([RIGHT, WRONG, WRONG], [WRONG, RIGHT, WRONG, RIGHT, RAISES]),
    ([WRONG, BROKEN, RIGHT], [RIGHT] * 5),
    ([WRONG, RAISES, RAISES], [WRONG] * 5),
    ([BROKEN, WRONG, WRONG], [WRONG] * 4 + [RIGHT]),
]
NO_TESTS = ([RIGHT] * 3, [RIGHT] * 5)


def config(trainhost, scripts, tested, **evaluation):
    problems = [
        (f"p{i}", f"{';'.join(beams)}/{';'.join(samples)}", {"python": 1} if i in tested else {})
        for i, (beams, samples) in enumerate(scripts)
    ]
    data = {"problems": {"plugin": "code", "valid": toys.problems(trainhost, "valid", problems)}}
    task = {"from": "java", "to": "python", "weight": 0, "eval": {"metrics": ["pass"]} | evaluation}
    return toys.config("gpt", data, {"echo": task}, 0, tokenizer={"plugin": "byte"})


def scores(run):
    return {name.removeprefix("valid/echo/"): value for name, value in run.metrics[-1].items()}


def test_beams_samples_and_verdicts_are_scored_over_the_records_with_tests(trainhost):
    text = config(trainhost, [NO_TESTS, *BEAMS_AND_SAMPLES], range(1, 5), beam=3, samples=5)
    found = scores(trainhost.train(text, {"metric.pass.k": [1, 2, 5]}))
    expected = {"ca@1": 0.25, "ca@3": 0.5, "problems": 4, "untested": 1}
    expected |= {
        "pass@1": (0.4 + 1 + 0 + 0.2) / 4,
        "pass@2": (0.7 + 1 + 0 + 0.4) / 4,
        "pass@5": 0.75,
    }
    expected |= {"passed": 2, "failed": 1, "compile_error": 1, "runtime_error": 0, "timeout": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("samples", "expected"), [(0, {"ca@1": 1}), (5, {"ca@1": 1, "pass@1": 0.4, "pass@5": 1})]
)
def test_the_default_scores_follow_the_samples(trainhost, samples, expected):
    found = scores(trainhost.train(config(trainhost, BEAMS_AND_SAMPLES[:1], [0], samples=samples)))
    assert {name: value for name, value in found.items() if "@" in name} == pytest.approx(expected)


def scored_on(trainhost, language, problems, **tables):
    """`problems` are pairs of the beams and a test program."""
    rows = [
        {"TARGET_CLASS": i, "java_function": beams + "/", f"{language}_translated_tests": tests}
        for i, (beams, tests) in enumerate(problems)
    ]
    file = trainhost.write("valid.jsonl", toys.lines(map(json.dumps, rows)))
    evaluation = {"metrics": ["pass"], "beam": 2}
    task = {"echo": {"from": "java", "to": language, "weight": 0, "eval": evaluation}}
    data = {"problems": {"plugin": "code", "valid": file}}
    tables = {"tokenizer": {"plugin": "byte"}} | tables
    return scores(trainhost.train(toys.config("gpt", data, task, 0, **tables)))


def test_an_unjudgeable_problem_is_counted_and_does_not_pass(trainhost):
    beams = f"{BROKEN};def f(g):return 1"
    tests = [f"#TOFILL\nassert f_filled({argument}) == 1" for argument in ("abs", "0")]
    found = scored_on(trainhost, "python", [(beams, each) for each in tests])
    assert (found["ca@2"], found["unjudgeable"], found["compile_error"]) == (0.5, 1, 0)


def test_fastbpe_implies_tokenised_code(trainhost):
    beams = "def f ( ) : return ' a ';def f ( ) :"
    vocab = toys.lines(f"{each} 5\n{each}@@ 5" for each in sorted(set(beams + "/") - {" "}))
    files = {"codes": trainhost.write("codes", "r e 9\n"), "vocab": trainhost.write("vocab", vocab)}
    problems = [(beams, "#TOFILL\nassert f_filled() == 'a'")]
    found = scored_on(trainhost, "python", problems, tokenizer={"plugin": "fastbpe"} | files)
    assert found["ca@1"] == 1


def test_a_k_above_the_samples_is_refused(trainhost):
    text = config(trainhost, BEAMS_AND_SAMPLES, range(4), samples=5)
    assert "eval.samples is only 5" in trainhost.refuses(text, {"metric.pass.k": [1, 6]})


def test_without_one_tested_record_there_is_no_score(trainhost):
    found = scores(trainhost.train(config(trainhost, [NO_TESTS] * 2, [1], max_examples=1)))
    assert (found.get("ca@1"), found["problems"], found["untested"]) == (None, 0, 1)


def test_data_without_tests_is_refused(trainhost):
    task = {"from": "en", "to": "python", "eval": {"metrics": ["pass"]}}
    data = toys.dataset(trainhost, "pairs", "parallel", lambda t: {"en": t, "python": t})
    assert "tests:python" in trainhost.refuses(toys.config("gpt", data, {"translation": task}, 1))


@pytest.mark.parametrize("python", ["true", "false", "no-such-python"])
def test_a_runner_that_fails_its_controls_stops_the_run_before_step_1(trainhost, python):
    text = config(trainhost, BEAMS_AND_SAMPLES, range(4)) + f"runner.python.python = '{python}'\n"
    assert "runner" in trainhost.refuses(text)


def test_a_signal_during_a_slow_unit_test_saves_and_leaves_no_child(trainhost):
    name = f"th{secrets.token_hex(5)}"
    # In a script, a slash would end the beams.
    sleeps = f"def f():\n {take_name(name)}\n __import__('time').sleep(99)".replace("/", r"\57")
    text = config(trainhost, [([RIGHT], []), ([sleeps], [])], range(2))
    path = trainhost.write("slow.toml", text)
    with trainhost.start("run", path, "--set", "runner.python.timeout=100") as process:
        try:
            wait_until(lambda: processes_named(name))
            process.terminate()
            assert process.wait(timeout=10) == 75
        finally:
            process.kill()
    assert not processes_named(name)
    assert Run(trainhost.path / "runs/slow").steps_saved == [0]
