"""trainhost extract-functions and make-tests, from source files to self-training."""

import json
import re

import pytest
from harness import Workspace

PYTHON = '''\
import math

def clamp(value, low, high):
    """The mutant with < for <= is equivalent."""
    if value < low:
        return low
    return value if value <= high else high

def square(x):
    return x * x

def norm(xs):
    return math.sqrt(sum(square(x) for x in xs))

def initials(words):
    print("noise")
    return [word[0].upper() + "\\"" for word in words]

def halvings(n):
    count = 0
    while n != 1:
        n //= 2
        count += 1
    return count

def distinct(text):
    return list(set(text))

def counted(x, seen=[]):
    seen.append(x)
    return len(seen)

def this_year(x):
    import datetime
    return datetime.date.today().year + x

def table(x):
    return {x: x}

def constant(x):
    return 7

def leaves_a_file(x):
    import pathlib
    return pathlib.Path("OUTSIDE").write_text("x" * x)

class Shape:
    def area(self, scale):
        return scale
'''

CPP = """\
namespace text {
// The index must be valid, and the product must fit.
long long weight(const std::string& word, int index, char extra) {
  int product = 1;
  for (int i = 0; i < 3; i++) product *= word[index] + extra;
  return product % 1000 + (extra == '\\'' ? 1 : 0);
}
int garbage(int x) { int sum; if (x > 5) sum = 0; return sum + x; }
int first(int* items) { return items[0]; }
}
"""

JAVA = """\
class Grids {
    private boolean[] above(long[][] rows, List<Double> limits) {
        boolean[] result = new boolean[rows.length];
        int i = 0;
        do {
            result[i] = rows[i][0] > limits.get(i);
        } while (++i < rows.length);
        return result;
    }
    static int cube(int x) { return x * x * x; }
    static int larger(int a, int b) { return a > b ? a : b; }
    static int uses(int x) { return x + field; }
    static int quits(int x) { System.exit(x); return x; }
    static int dice(int x) { return new Object().hashCode() % 1000 + x; }
}
"""

# Right translations, each with a change that makes it wrong.
TRANSLATIONS = [
    (
        "norm",
        "cpp",
        "double f(vector<int>& v) { double s = 0; for (int x : v) s += 1. * x * x; "
        "return sqrt(s); }",
        ("s = 0", "s = 1"),
    ),
    (
        "norm",
        "java",
        "static double f(long[] v) { return Math.sqrt(Arrays.stream(v).map(x -> x * x).sum()); }",
        ("x * x", "x + x"),
    ),
    (
        "initials",
        "java",
        "static String[] f(List<String> w) { return w.stream().map(s -> "
        "s.substring(0, 1).toUpperCase() + '\"').toArray(String[]::new); }",
        ("toUpperCase", "toLowerCase"),
    ),
    (
        "weight",
        "python",
        "def f(w, i, e):\n    return (ord((w + chr(0))[i]) + ord(e)) ** 3 % 1000 + (e == chr(39))",
        ("39", "40"),
    ),
    (
        "above",
        "python",
        "def f(rows, limits):\n    return tuple(r[0] > x for r, x in zip(rows, limits))",
        (">", ">="),
    ),
]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Made:
    """The tests of the sources above, made once."""

    def __init__(self, trainhost):
        self.trainhost, self.outside = trainhost, trainhost.path / "outside"
        trainhost.write("src/a.py", PYTHON.replace("OUTSIDE", str(self.outside)))
        trainhost.write("src/b.cpp", CPP)
        trainhost.write("src/C.java", JAVA)
        trainhost("extract-functions", "src", "--out", "functions", "--held-out", 0)
        self.log = trainhost("make-tests", "functions", "--out", "tests.jsonl", "--verbose").stderr
        functions = json_lines((trainhost.path / "functions/train.jsonl").read_text())
        self.ids = {re.search(r"(\w+)\(", each["text"])[1]: each["id"] for each in functions}
        rows = json_lines((trainhost.path / "tests.jsonl").read_text())
        by_id = {row["TARGET_CLASS"]: row for row in rows}
        self.rows = {name: by_id[id] for name, id in self.ids.items() if id in by_id}

    def passes(self, language, candidates):
        samples = (json.dumps({"task_id": self.ids[n], "completion": c}) for n, c in candidates)
        self.trainhost.write("samples.jsonl", "\n".join(samples))
        flags = ("--runner", language, "--samples", "samples.jsonl")
        verdicts = json_lines(self.trainhost("judge", "tests.jsonl", *flags).stdout)
        assert "compile_error" not in [each["verdict"] for each in verdicts], verdicts
        return [each["verdict"] == "passed" for each in verdicts]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    trainhost = Workspace(tmp_path_factory.mktemp("make-tests"))
    trainhost.env["XDG_CACHE_HOME"] = str(tmp_path_factory.getbasetemp() / "runner-cache")
    return Made(trainhost)


def test_each_function_without_tests_is_counted_with_its_reason(made):
    reasons = {
        "whose results vary between runs": ["distinct", "counted", "garbage", "dice"],
        "that read the clock or other state": ["this_year"],
        "with a result that is not plain": ["table"],
        "with a parameter that is not plain": ["first"],
        "that gave only one result": ["constant"],
        "that are methods": ["area"],
        "that do not compile alone": ["uses"],
        "that end their process": ["quits"],
    }
    for reason, names in reasons.items():
        assert f"skipped functions {reason}: {len(names)}\n" in made.log
        for name in names:
            assert f"{made.ids[name]} is among the functions {reason}" in made.log
    assert {"clamp", "square", "norm", "initials", "halvings", "weight", "above"} <= set(made.rows)
    assert not made.outside.exists()


def test_equivalent_mutants_count_as_survivors(made):
    row = made.rows["clamp"]
    assert row["survivors"] == [{"line": 4, "from": "<=", "to": "<"}]
    assert row["mutants"] == 10
    assert row["mutation_score"] == 0.9
    assert row["asserts_count"] == row["python_translated_tests"].count("assert ") >= 10


def test_the_score_is_the_share_of_mutants_that_the_written_tests_reject(made):
    row = made.rows["clamp"]
    operators = {"<", "<=", ">", ">=", "==", "!="}
    mutants = {
        (old, new): row["python_function"].replace(f" {old} ", f" {new} ")
        for old in ("<", "<=")
        for new in operators - {old}
    }
    passes = made.passes("python", [("clamp", code) for code in mutants.values()])
    surviving = {change for change, passed in zip(mutants, passes, strict=True) if passed}
    assert surviving == {(each["from"], each["to"]) for each in row["survivors"]}


@pytest.mark.parametrize("language", ["python", "cpp", "java"])
def test_the_tests_pass_the_function_and_a_right_translation_but_no_wrong_one(made, language):
    field = f"{language}_function"
    right = [(name, row[field]) for name, row in made.rows.items() if field in row]
    wrong = []
    for name, target, code, mistake in TRANSLATIONS:
        if target == language:
            right.append((name, code))
            wrong.append((name, code.replace(*mistake)))
    assert made.passes(language, right + wrong) == [True] * len(right) + [False] * len(wrong)


def test_undefined_behaviour_makes_no_test(made):
    calls = re.findall(r"f_filled\((.*)\), \d+\)", made.rows["weight"]["python_translated_tests"])
    assert len(calls) >= 10
    for word, index, _ in (json.loads(f"[{call}]") for call in calls):
        assert 0 <= index <= len(word)


def test_the_result_depends_on_neither_the_jobs_nor_the_other_functions(made):
    trainhost = made.trainhost
    lines = (trainhost.path / "functions/train.jsonl").read_text().splitlines()
    trainhost.write("one.jsonl", next(line for line in lines if "halvings" in line))
    trainhost("make-tests", "one.jsonl", "--out", "again.jsonl", "--jobs", 1)
    assert json_lines((trainhost.path / "again.jsonl").read_text()) == [made.rows["halvings"]]


def test_self_training_learns_from_the_functions_with_strong_tests(made):
    trainhost, cube = made.trainhost, "def f(x):return x*x*x"
    pair = {"java": made.rows["cube"]["java_function"], "python": cube}
    for language, text in pair.items():
        trainhost.write(f"{language}.txt", text + "\n")
    taught = """
        data.pairs = {plugin = "parallel", train = {java = "java.txt", python = "python.txt"}}
        model = {plugin = "transformer", layers = 1, heads = 2, width = 32, context = 128}
        tokenizer.plugin = "byte"
        task.translation = {from = "java", to = "python", batch_size = 1}
        optimizer.lr = 0.01
        train.steps = 100
    """
    trainhost.train(taught, name="taught")
    run = trainhost.train("""
        data.functions = {plugin = "code", train = "tests.jsonl", solutions = ["java"]}
        model.init = "runs/taught"
        task.self_training = {from = "java", to = "python", batch_size = 3}
        train.steps = 2
    """)
    [kept] = json_lines((run.path / "outputs/self_training.jsonl").read_text())
    assert (kept["id"], kept["python"].strip()) == (made.ids["cube"], cube)
    assert made.rows["larger"]["mutation_score"] == 0.8
    assert "below min_mutation_score" in run.stderr


def test_bad_input_is_named_and_no_file_is_lost(trainhost):
    row = {"id": "a.py:1", "language": "python", "text": "def f(x):\n    return -x"}
    good = trainhost.write("good.jsonl", json.dumps(row) + "\n")
    trainhost.write("go.jsonl", json.dumps(row | {"language": "go"}))
    trainhost.write("none.jsonl", json.dumps(row | {"text": "def f(): pass"}))
    trainhost.write("bad.jsonl", '\n{"id": "a"}\n')
    for arguments, message in [
        ("good.jsonl", "needs --out FILE"),
        ("good.jsonl --out good.jsonl", "holds other data"),
        ("good.jsonl --out absent/tests.jsonl", "cannot write"),
        ("absent.jsonl --out out", "no functions at"),
        (". --out out", "has no train.jsonl"),
        ("bad.jsonl --out out", "bad.jsonl:2: expected a JSON object with the text 'language'"),
        ("go.jsonl --out out", "'go' is none of python, cpp and java"),
        ("none.jsonl --out out", "none of the 1 functions"),
        ("good.jsonl --out out --set runner.python.python=absent", "runner.python.python"),
    ]:
        assert message in trainhost("make-tests", *arguments.split(), code=2).stderr
    assert json.loads(good.read_text()) == row
    assert not (trainhost.path / "out").exists()


def test_files_of_one_name_in_several_folders_keep_their_own_ids(trainhost):
    for folder, operator in {"a": "+", "b": "*"}.items():
        trainhost.write(f"{folder}/utils.py", f"def f(x):\n    return x {operator} 2\n")
    trainhost("extract-functions", "a", "b", "--out", "functions")
    lines = "".join(path.read_text() for path in (trainhost.path / "functions").glob("*.jsonl"))
    ids = sorted(json.loads(line)["id"] for line in lines.splitlines())
    assert ids == ["a/utils.py:1", "b/utils.py:1"]
