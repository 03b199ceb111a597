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
