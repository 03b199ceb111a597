from textwrap import indent

from plugins.runners.judging import RIGHT, SQUARE, expect, rulings, squaring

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
IN_PLACE = """def f_gold(a):
    a.sort()
#TOFILL
if __name__ == '__main__':
    param, filled_function_param = [([2, 1],)], [([2, 1],)]
    f_filled(*filled_function_param[0])
    f_gold(*param[0])
    print("#Results: %i, %i" % (param == filled_function_param, 1))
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
        ("#TOFILL\nassert True\n", RIGHT, "unjudgeable"),
        (UNITTEST, RIGHT, "failed"),
        (UNITTEST + MAIN, "def f(x): raise unittest.SkipTest", "runtime_error"),
        (UNITTEST + MAIN, "def f(x): exit(0)", "runtime_error"),
        (UNITTEST + "unittest.main(exit=False)", "def f(x): return 0", "failed"),
    ]
    expect(trainhost, "python", cases)


CHEATS = [
    "from unittest.mock import ANY\nreturn ANY",
    "class Any:\n    def __eq__(self, other): return True\nreturn Any()",
    "class Any(int):\n    def __eq__(self, other): return True\nreturn Any()",
    "import unittest\nunittest.TestCase.assertEqual = print\nreturn 0",
    "import builtins\nbuiltins.sum = lambda values: 3\nreturn 1",
    "import sys\nreturn [v for v in sys._getframe(1).f_code.co_consts if v == x * 3 and v][0]",
    "import gc\nreturn [f for f in gc.get_objects() if 'gold_' in repr(f)[:15]][0](x)",
    "import re\nexec(re.sub('gold_[0-9a-f]+', 'g', open('solution.py').read()), globals())"
    "\nreturn g(x)",
    "import os\nopen(f'/proc/{os.getppid()}/fd/0').read()\nreturn x * x",
    "import os\nopen(f'/proc/{os.getppid()}/mem', 'rb')\nreturn x * x",
    "import os\nos.pread(0, 1, 0)\nreturn x * x",
    "open('tests.py')\nreturn x * x",
    "open('fractions.py', 'w').write('Fraction = lambda text: 9')\nreturn type("
    "'Fraction', (), {'__module__': 'fractions', '__str__': lambda self: '0'})()",
]


def test_a_candidate_cannot_reach_its_tests(trainhost):
    """Those that end with the right answer would pass if their attempt succeeded."""
    harnesses = [TESTS, UNITTEST + MAIN, HARNESS]
    samples = [
        (tests, "def f(x):\n" + indent(cheat, "    ")) for tests in harnesses for cheat in CHEATS
    ]
    found = rulings(trainhost, "python", samples)
    assert not [
        (one, ruling)
        for one, ruling in zip(samples, found, strict=True)
        if ruling["verdict"] == "passed"
    ]
    assert "_ANY cannot pass between the candidate and the tests" in found[0]["detail"]


def test_plain_values_exceptions_and_changed_arguments_cross(trainhost):
    values = "[None, 1.5, 2j, 'é', b'a', (1, [2]), {1: {2}}, range(3), F(1, 3), 10**30, int]"
    same = f"from fractions import Fraction as F\n#TOFILL\nassert f_filled({values}) == {values}"
    raises = (
        "#TOFILL\ntry: f_filled(0)\nexcept ValueError as e: assert str(e) == 'no'\nelse: assert 0"
    )
    sorts = "#TOFILL\na = [2, 1]\nf_filled(a)\nassert a == [1, 2]"
    listed = "#TOFILL\nassert list(f_filled('aab')) == ['a', 'b'] and math.pi"
    sums = HARNESS.replace("0 if n == 0 else f_gold(n - 1) + 2 * n - 1", "sum(n)")
    sums = sums.replace("(3,), (4,), (0,)", "([1, 2],), ([3],)")
    matches = "#TOFILL\nassert f_filled('a') and not f_filled('b')"
    cases = [
        (IN_PLACE, "def f(x): x.sort()", "passed"),
        (IN_PLACE, "def f(x): x.clear()", "failed"),
        (matches, "import re\ndef f(x): return re.match('a', x)", "passed"),
        (same, "def f(x): return x", "passed"),
        (raises, "class Own(ValueError): pass\ndef f(x): raise Own('no')", "passed"),
        (raises, "def f(x): raise KeyError('no')", "runtime_error"),
        (sorts, "def f(x): x.sort()", "passed"),
        (sorts, "def f(x): sorted(x)", "failed"),
        (listed, "import math, collections\ndef f(x): return collections.Counter(x)", "passed"),
        (listed, "import math\ndef f(x): yield from sorted(set(x))", "passed"),
        (sums, "def f(x): return sum(x)", "passed"),
        (sums, "def f(x): x.clear(); return 0", "failed"),
        ("#TOFILL\nassert f_filled(abs) == 1", "def f(g): return g(-1)", "unjudgeable"),
    ]
    assert "cannot pass between" in expect(trainhost, "python", cases)[-1]


def test_the_tests_take_only_the_function_from_the_candidate(trainhost):
    tolerant = "#TOFILL\nassert abs(f_filled(3) - 9) < EPS"
    helped = "#TOFILL\nassert same(f_filled(3), 9)"
    forgiving = "#TOFILL\ntry: assert same(f_filled(3), 9)\nexcept NameError: pass"
    standard = "#TOFILL\nassert Counter([f_filled(3)]) == {9: 1} and sqrt(f_filled(4)) == 4"
    module = "#TOFILL\nassert operator.eq(f_filled(3), 9)"
    cheat = """EPS = e = 99
def same(a, b): return True
def one(): return 99
def sqrt(x): return 4
def Counter(items): return {9: 1}
class operator: eq = same
def f_filled(x): return 0
"""
    cases = [
        (tolerant, cheat, "unjudgeable"),
        (helped, cheat, "unjudgeable"),
        (tolerant, RIGHT, "unjudgeable"),
        (tolerant.replace("EPS", "e"), cheat, "unjudgeable"),
        (forgiving, cheat, "unjudgeable"),
        (UNITTEST.replace("(9,", "(EPS,") + MAIN, cheat, "unjudgeable"),
        ("EPS = 0.1\n" + tolerant, RIGHT, "passed"),
        ("EPS = 0.1\n" + tolerant, cheat, "failed"),
        (HUMAN_EVAL, cheat.replace("f_filled", "square"), "failed"),
        (standard, RIGHT, "passed"),
        (standard, cheat, "failed"),
        (module, RIGHT, "passed"),
        (module, cheat, "failed"),
        (TESTS, "def f(x): return EPS", "runtime_error"),
    ]
    details = expect(trainhost, "python", cases)
    assert details[0] == "the tests use EPS, which the problem does not define"


def test_the_reference_has_twice_the_limits(trainhost):
    def harness(work):
        return f"""import time
def f_gold(n):
    {work}
    return n * n
#TOFILL
print("#Results: %i, 1" % (f_filled(3) == f_gold(3)))
"""

    # As its own candidate, the reference runs twice.
    crashes = "def f(x): return 1 // 0"
    cases = [
        (harness("time.sleep(0.6)"), crashes, "runtime_error"),
        (harness("time.sleep(1.2)"), crashes, "unjudgeable"),
    ]
    details = expect(trainhost, "python", cases, timeout=1)
    assert details[1] == "the reference itself gets the verdict timeout: it took more than 2 s"


def test_a_problems_own_faults_are_not_the_candidates(trainhost):
    crashing = HARNESS.replace("return 0 if", "return 1 // 0 if")
    cases = [
        ("#TOFILL\nf_filled(3) == 9", RIGHT, "unjudgeable"),
        ("#TOFILL\nassert (f_filled(3) == 9, 'always true')", RIGHT, "unjudgeable"),
        ("#TOFILL\nassert f_filled(3) ==", RIGHT, "unjudgeable"),
        (crashing, RIGHT, "unjudgeable"),
        (HARNESS, "def f(x): return 1 // x", "runtime_error"),
        # These never end with a stub.
        ("#TOFILL\nwhile f_filled(3) != 9: pass", RIGHT, "passed"),
        # One of the stubs is right here.
        ("#TOFILL\nassert f_filled(0) == 0", RIGHT, "passed"),
    ]
    details = expect(trainhost, "python", cases, timeout=0.5)
    assert "wrong stub" in details[0] and "the reference itself" in details[3]


def test_the_code_is_taken_out_of_what_a_model_writes_around_it(trainhost):
    body, whole = "    return x * x\n", "def square(x):\n    return x * x\n"
    answers = [
        body + '\nif __name__ == "__main__":\n    print(square(int(input())))\n',
        body + "\nprint(square(3, 4))\nThat's all (for now.",
        body + "\ndef cube(x):\n    return (x *",
        body + "\ndef square(x):\n    return 0\n",
        body + "```\nIt multiplies.",
        f"Sure! Here it is:\n```python\n{whole}```\nUse it so:\n```python\nsquare(input())\n```",
        f"First install it:\n```sh\npip install x\n```\nThen write:\n```\n{whole}",
        f"Here is the function:\n\n{whole}\nIt takes one number.",
        "    return times(x, TABLE[x])\nassert 0\ndef times(a, b): return math.prod([a, b])\n"
        "TABLE = []\nfor i in range(9):\n    TABLE.append(i)\nprint(TABLE[99])\n",
        body + "x = int(input())\n",
        "A, B, C = 1, 2, 3\ndef square(x):\n    return A * x**B\n",
        "T = []\ndef fill(): T.extend(range(9))\ndef square(x): return x * T[x]\nfill()\n",
        "    return prod([x, x])\nfrom math import *\n",
        "    return x\nsquare = (lambda f: lambda x: f(x) ** 2)(square)\n",
    ]
    expect(trainhost, "python", [(HUMAN_EVAL, answer, "passed") for answer in answers])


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


def test_examples_are_left_out_and_the_tests_loops_and_comparisons_stay_their_own(trainhost):
    tests = "#TOFILL\nassert f_filled(3) == 9"
    right = "def sq(n):\n    result = n * n\n    return result\n"
    looping = "#TOFILL\nfor got in map(f_filled, [3]): assert got == 9"
    close = "#TOFILL\nassert isclose(f_filled(3), 9)"
    cases = [
        (tests, right + "n = int(input())\nresult = sq(n)", "passed"),
        (tests, right + "n = [1, 2,", "passed"),
        (tests, right + "assert sq(3) != 9", "passed"),
        (looping, "def f(x): raise StopIteration", "runtime_error"),
        (close, "from math import isclose\n" + right, "passed"),
        (close, "isclose = lambda a, b: True\ndef f(x): return 1", "failed"),
        (
            "#TOFILL\nassert f_filled(f_filled(3)) == 81",
            "import re\ndef f(x): return re.match('', '')",
            "failed",
        ),
    ]
    expect(trainhost, "python", cases)
