import ast
import json
import re
import subprocess

import pytest
from harness import ROOT, corpus

PYTHON = '''\
import os

class Shape:
    def area(self, width, *rest, scale=2):
        """The area, for a given width."""
        # Of the width.
        import math
        self.width, label = width, f"{width} width"  # Kept.
        note = """a
        b"""
        for i in sorted(rest, key=lambda key: key.width):
            self.area(math.floor(i))
        return label, note
'''

PYTHON_OBFUSCATED = '''\
def FUNC_0(self, VAR_0, *VAR_1, VAR_2=2):
    import math
    self.VAR_0, VAR_3 = VAR_0, f"{VAR_0} width"
    VAR_4 = """a
        b"""
    for VAR_5 in sorted(VAR_1, key=lambda VAR_6: VAR_6.width):
        self.FUNC_0(math.floor(VAR_5))
    return VAR_3, VAR_4'''

JAVA = """\
interface Sized { int size(); }
class Lists {
    /** The longest. */
    static int longest(List<int[]> rows) {
        int max = 0, length = 0; // So far.
        for (int[] row : rows) max = Math.max(max, row.length);
        return/* or */max;
    }
}
"""

JAVA_OBFUSCATED = """\
static int FUNC_0(List<int[]> VAR_0) {
    int VAR_1 = 0, VAR_2 = 0;
    for (int[] VAR_3 : VAR_0) VAR_1 = Math.max(VAR_1, VAR_3.length);
    return VAR_1;
}"""

CPP = """\
template <class T>
T Table::total(const std::vector<T>& items, int* max) {
  struct Sum { T value; };
  size_t size = items.size();
  std::vector<T> copy(size);
  for (auto [a, b] : pairs) *max = std::max(a, b);
  return Sum{copy[0]}.value;
}
"""

CPP_OBFUSCATED = """\
template <class T>
T Table::FUNC_0(const std::vector<T>& VAR_0, int* VAR_1) {
  struct CLASS_0 { T value; };
  size_t VAR_2 = VAR_0.size();
  std::vector<T> VAR_3(VAR_2);
  for (auto [VAR_4, VAR_5] : pairs) *VAR_1 = std::max(VAR_4, VAR_5);
  return CLASS_0{VAR_3[0]}.value;
}"""


@pytest.fixture
def extract(tmp_path):
    def run(*arguments, code=0):
        command = [ROOT / "tools/extract-functions", *arguments, "--out", "out"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == code, result.stderr
        splits = {
            path.stem: [json.loads(line) for line in path.read_bytes().splitlines()]
            for path in tmp_path.glob("out/*")
        }
        return splits, result.stderr

    return run


def restored(record):
    names = dict(entry.split() for entry in record["dictionary"].split(" | "))
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), record["obfuscated"])


@pytest.mark.parametrize(
    "name, code, obfuscated, line",
    [
        ("shape.py", PYTHON, PYTHON_OBFUSCATED, 4),
        ("windows.py", "\ufeff" + PYTHON.replace("\n", "\r\n"), PYTHON_OBFUSCATED, 4),
        ("Lists.java", JAVA, JAVA_OBFUSCATED, 4),
        ("table.cpp", CPP, CPP_OBFUSCATED, 1),
    ],
    ids=["python", "crlf", "java", "cpp"],
)
def test_only_the_names_that_a_function_declares_are_hidden(
    trainhost, extract, name, code, obfuscated, line
):
    splits, _ = extract(trainhost.write(name, code), "--held-out", "0")
    [record] = splits["train"]
    assert record["id"] == f"{name}:{line}"
    assert record["obfuscated"] == obfuscated
    assert restored(record) == record["text"]


def test_all_that_is_left_out_is_counted(trainhost, extract):
    trainhost.write("src/a.py", "def f(x):\n    return x\ndef g(y):\n  return y\n")
    trainhost.write("src/deep/b.py", "def h(VAR_0):\n    pass\ndef k(x):\n    return x +* 1 1\n")
    trainhost.write("src/c.py", b"def caf\xe9(): pass\n")
    trainhost.write("src/d.h", "int declared();\n")
    splits, messages = extract("src", "--held-out", "0")
    assert [record["id"] for record in splits["train"]] == ["a.py:1"]
    for reason in ("duplicates", "placeholder", "do not parse", "UTF-8", "without a function"):
        assert re.search(f"{reason}.*: 1\n", messages)


def test_bad_input_is_named_and_earlier_output_survives(trainhost, extract):
    before, _ = extract(trainhost.write("shape.py", PYTHON))
    trainhost.write("problems.jsonl", '\n{"task_id": "a", "canonical_solution": ""}\n')
    trainhost.write("empty.py", "")
    for path, message in [
        ("problems.jsonl", "problems.jsonl:2: no field 'prompt'"),
        ("absent.py", "absent.py does not exist"),
        ("empty.py", "found no function"),
    ]:
        after, messages = extract(path, code=2)
        assert message in messages
        assert after == before


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
def test_other_data_of_the_same_name_is_not_replaced(trainhost):
    trainhost.write("src/a.py", "def f(x):\n    return x\n")
    mine = trainhost.write("out/valid.jsonl", '{"text": "mine"}\n')
    command = [ROOT / "tools/extract-functions", trainhost.path / "src", "--out", mine.parent]
    assert "holds other data" in subprocess.run(command, capture_output=True, text=True).stderr
    assert mine.read_text() == '{"text": "mine"}\n'


def test_real_functions_come_back_and_a_problem_stays_in_one_split(extract):
    splits, _ = extract(*sorted(corpus("mbxp").glob("*.jsonl")))
    problems = [{re.search(r"/(\d+):", r["id"])[1] for r in split} for split in splits.values()]
    assert all(problems)
    assert sum(map(len, problems)) == len(set.union(*problems)) > 950
    for record in (record for split in splits.values() for record in split):
        assert restored(record) == record["text"]
        if record["language"] == "python":
            assert ast.parse(record["obfuscated"]).body[0].name == "FUNC_0"


def texts_by_id(trainhost, *paths):
    """What the installed command extracts, which has no parser and needs no Python."""
    trainhost("extract-functions", *paths, "--out", "plain", "--held-out", "0.2")
    splits = [path.read_text().splitlines() for path in trainhost.path.glob("plain/*")]
    return {row["id"]: row["text"] for lines in splits for row in map(json.loads, lines)}


def test_the_installed_command_extracts_what_tree_sitter_does(trainhost, extract):
    for name, code in {"shape.py": PYTHON, "Lists.java": JAVA, "table.cpp": CPP}.items():
        trainhost.write(f"src/{name}", "\ufeff" + code.replace("\n", "\r\n"))
    trainhost.write(
        "src/box.h",
        "#include <map>\nnamespace a {\nclass Box : public Base {\n public:\n"
        "  std::function<void(int)> on_done{};\n"
        "  __attribute__((pure)) int size() const { return n; }  // In bytes.\n"
        "  bool operator==(const Box& b) const { return n == b.n; }\n};\n"
        "auto twice = [](int x) { return 2 * x; };\n}\n",
    )
    splits, _ = extract("src", "--held-out", "0")
    assert texts_by_id(trainhost, "src") == {row["id"]: row["text"] for row in splits["train"]}


def test_the_installed_command_names_bad_input_and_replaces_only_its_own_files(trainhost):
    trainhost.write("src/a.py", "def f(x):\n    return x\n\ndef f(x):\n    return  x\n")
    trainhost.write("src/b.cpp", "int f() { return (1; }\n")
    trainhost.write("src/c.py", b"def caf\xe9(): pass\n")
    for _ in range(2):
        messages = trainhost("extract-functions", "src", "--out", "out").stderr
    for reason in ("duplicates", "do not match", "UTF-8"):
        assert re.search(f"{reason}.*: 1\n", messages)
    mine = trainhost.write("mine/valid.jsonl", '{"text": "mine"}\n')
    for path, out, message in [
        ("src", "mine", "holds other data"),
        ("absent.py", "out", "does not exist"),
        (mine, "out", "valid.jsonl:1: expected a JSON object with the text 'task_id'"),
        ("src/b.cpp", "out", "found no function"),
    ]:
        assert message in trainhost("extract-functions", path, "--out", out, code=2).stderr
    assert mine.read_text() == '{"text": "mine"}\n'
