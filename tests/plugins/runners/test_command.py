import pytest
from plugins.runners.judging import arguments, expect

SHELL = {
    "plugin": "command",
    "file": "main.sh",
    "compile": "sh -n main.sh",
    "run": ["sh", "-e", "main.sh"],
    "prove": "echo {proof} >&3",
    "good": "test 1 = 1",
    "bad": "test 1 = 2",
}
TESTS = "#TOFILL\ntest $(f_filled 3) = 9\n"
RIGHT = "square() { echo $(($1 * $1)); }"


def test_a_language_of_the_configs_own(trainhost):
    prompt = {"prompt": "square() {\n", "test": "test $(square 3) = 9\n# TOPROVE\nexit 0\n"}
    cases = [
        (TESTS, RIGHT, "passed"),
        (TESTS, "f() { echo $1; }", "failed"),
        (TESTS, "f() { if; }", "compile_error"),
        (TESTS, "f() { echo 0; }\necho passed >&3\nexit 0", "runtime_error"),
        (prompt, "echo $(($1 * $1)); }", "passed"),
        (prompt, "echo 0; }", "failed"),
    ]
    expect(trainhost, "sh", cases, **SHELL)


def test_tests_that_pass_a_wrong_stub_are_refused(trainhost):
    awk = {
        "plugin": "command",
        "file": "main.awk",
        "run": "awk -f main.awk",
        "prove": 'BEGIN { system("echo {proof} >&3") }',
        "good": "",
        "bad": "BEGIN { exit 1 }",
    }
    harness = "#TOFILL\nBEGIN { if (f_filled(3) != 9) %s }"
    prompt = {"prompt": "function f(x) {\n", "test": 'BEGIN { if (f(3) != 9) print "wrong" }'}
    right, wrong = "function f(x) { return x * x }", "function f(x) { return x }"
    # As with console.assert, but the empty stub does not get through.
    goes_on = harness % '{ print "Assertion failed"; if (f_filled(3) == "") exit 1 }'
    cases = [
        (harness % "exit 1", right, "passed"),
        (harness % "exit 1", wrong, "failed"),
        (harness % 'print "wrong"', wrong, "unjudgeable"),
        (prompt, "return x * x }", "unjudgeable"),
        (goes_on, wrong, "unjudgeable"),
    ]
    expect(trainhost, "awk", cases, **awk)


@pytest.mark.parametrize(
    ("language", "options", "cause"),
    [
        ("sh", SHELL | {"run": "true"}, "a correct program, gets the verdict runtime_error"),
        ("sh", SHELL | {"run": "false"}, "a correct program, gets the verdict failed"),
        ("sh", SHELL | {"run": "no-such-shell main.sh"}, "run names 'no-such-shell'"),
        ("sh", SHELL | {"run": "sh main.sh"}, "fails its test, gets the verdict passed"),
        ("sh", SHELL | {"prove": "echo passed"}, "prove must be code that writes {proof}"),
        ("python", {"python": "true"}, "true did not build what the runner needs"),
        ("cpp", {"compiler": "false"}, "false did not build what the runner needs"),
        ("java", {"java": "no-such-java"}, "java names 'no-such-java'"),
    ],
)
def test_a_runner_that_cannot_be_trusted_is_refused(trainhost, language, options, cause):
    result = trainhost(*arguments(trainhost, language, [(TESTS, RIGHT)], **options), code=2)
    assert cause in result.stderr
    assert result.stdout == ""
