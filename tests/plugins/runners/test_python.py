from plugins.runners.judging import RIGHT, SQUARE, expect, squaring

TESTS = SQUARE["python"]
UNITTEST = """import numpy as np
import unittest
#TOFILL
class Squares(unittest.TestCase):
    def test0(self):
        self.assertEqual(9, f_filled(3))
"""
MAIN = "if __name__ == '__main__':\n    unittest.main()\n"
HARNESS = """def f_gold(n):
    return 0 if n == 0 else f_gold(n - 1) + 2 * n - 1
#TOFILL
if __name__ == '__main__':
    param = [(3,), (4,), (0,)]
    n_success = sum(f_filled(*each) == f_gold(*each) for each in param)
    print("#Results: %i, %i" % (n_success, len(param)))
"""
HUMAN_EVAL = {
    "prompt": 'import math\n\ndef one():\n    return 1\n\ndef square(x):\n    """Squares x."""\n',
    "test": "def check(candidate):\n    assert abs(candidate(3) - 9) < one()\n",
}


def test_verdicts(trainhost):
    cases = [
        (TESTS, RIGHT, "passed"),
        (TESTS, "def f(x): return 9", "failed"),
        (TESTS, "def f(x): return 1 // 0", "runtime_error"),
        (TESTS, "def f(x): return (", "compile_error"),
        (TESTS, " \n", "no_solution"),
        (TESTS, "x = 1", "no_solution"),
        (*squaring("bytearray(1 << 40)"), "memory_limit"),
        (*squaring("import pip"), "passed"),
    ]
    details = expect(trainhost, "python", cases)
    assert details[1:3] == [
        "tests.py:3: AssertionError",
        "solution.py:1: ZeroDivisionError: integer division or modulo by zero",
    ]


def test_a_pass_needs_proof(trainhost):
    forged = "import os\nprint('#Results: 3, 3', 'OK')\nos.write(3, b'0' * 32 + b' passed')\n"
    at_exit = "import atexit\natexit.register(print, '#Results: 3, 3')\ndef f(x): return 0"
    cases = [
        (*squaring("sys.exit(0)"), "runtime_error"),
        (TESTS, "def f(x): exit(0)", "runtime_error"),
        (TESTS, "import os\ndef f(x): os._exit(0)", "runtime_error"),
        (HARNESS, forged + "def f(x): os._exit(0)", "runtime_error"),
        (HARNESS, at_exit, "failed"),
        (HARNESS, "def f(x): return f_gold(x)", "runtime_error"),
        (HARNESS, "def f(x): return globals()['f_' + 'gold'](x)", "runtime_error"),
        (HARNESS.replace("(3,), (4,), (0,)", ""), RIGHT, "failed"),
        ("#TOFILL\nassert True\n", RIGHT, "failed"),
        (UNITTEST, RIGHT, "failed"),
        (UNITTEST + MAIN, "def f(x): raise unittest.SkipTest", "failed"),
        (UNITTEST + MAIN, "def f(x): exit(0)", "runtime_error"),
        (UNITTEST + "unittest.main(exit=False)", "def f(x): return 0", "failed"),
    ]
    expect(trainhost, "python", cases)


def test_formats(trainhost):
    tokenised = (
        "def f ( x ) : NEW_LINE INDENT s = f ' { x } ▁ b ' NEW_LINE if s == '3' : NEW_LINE INDENT "
        "return 0 NEW_LINE DEDENT # no ENDCOM return x ** 2 + len ( s ) - 3 NEW_LINE DEDENT"
    )
    cases = [
        (UNITTEST + MAIN, RIGHT, "passed"),
        (UNITTEST + MAIN, "def f(x): return 0", "failed"),
        (HARNESS, "def f_gold(x): return x and f_gold(x - 1) + 2 * x - 1", "passed"),
        (HARNESS, "def f(x): return floor(math.sqrt(pow(x, 4, 1000)))", "passed"),
        (HARNESS, "def f(x): return 3 * x", "failed"),
        (HUMAN_EVAL, "    return math.pow(x, 2)\n", "passed"),
        (HUMAN_EVAL, "    def times(y):\n        return x * y\n    return times(x)\n", "passed"),
        (HUMAN_EVAL, "    return x\n", "failed"),
        (HUMAN_EVAL, HUMAN_EVAL["prompt"] + "    return x * x\n", "passed"),
        (HUMAN_EVAL, " def other(y):\n    return y * y * one()", "passed"),
        (TESTS, tokenised, "passed"),
    ]
    assert expect(trainhost, "python", cases)[4] == "2 of 3 inputs agree"


def test_renaming_changes_only_the_function(trainhost):
    # The tests use these names too, so the candidate's must change.
    recursive = """def absolute(x): return dict(abs=x)['abs']
def abs(x):  # abs
    assert 'abs' == 'a' + 'bs' and x.__abs__() == absolute(x)
    return x and int(f'{abs(x - 1)}') + 2 * x - 1
"""
    cases = [
        (HUMAN_EVAL, recursive, "passed"),
        (HUMAN_EVAL, "def abs(x): return 0", "failed"),
        (HUMAN_EVAL, "def check(x): return x and check(x - 1) + 2 * x - 1", "passed"),
        (HUMAN_EVAL, "def g(square): return square and g(square - 1) + 2 * square - 1", "passed"),
        (TESTS, "def f(x): return helper(x, x)\ndef helper(a, b): return a * b", "passed"),
    ]
    expect(trainhost, "python", cases)
