import ast
import json
import subprocess

import pytest
from harness import ROOT

LANGUAGES = ("cpp", "java", "python")
SIZES = ["--monolingual=400", "--exercises=60", "--valid=30", "--test=30"]


def make(folder, *flags):
    subprocess.run([ROOT / "tools/make-functions", folder, *SIZES, *flags], check=True)
    return folder


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make(tmp_path_factory.mktemp("corpus"))


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def shape(python):
    """The syntax tree with one kind of leaf, and no operators."""

    def walk(node):
        if isinstance(node, ast.Name | ast.Constant):
            return "leaf"
        operators = ast.operator | ast.cmpop | ast.boolop
        children = (
            child for child in ast.iter_child_nodes(node) if not isinstance(child, operators)
        )
        is_call = isinstance(node, ast.Call) and node.func.id
        return type(node).__name__, is_call == "len", tuple(map(walk, children))

    return walk(ast.parse(python))


def test_no_held_out_shape_is_trained_on(corpus):
    def shapes(split):
        problems = read(corpus / f"{split}.python.jsonl")
        return {shape(problem["prompt"] + problem["canonical_solution"]) for problem in problems}

    trained = {shape(line["text"]) for line in read(corpus / "monolingual.python.jsonl")}
    assert len(trained) > 100
    assert not shapes("test") & (trained | shapes("valid"))
    assert not shapes("valid") & trained


def test_the_exercises_have_no_translations(corpus):
    for language in LANGUAGES:
        solved = {
            bool(p["canonical_solution"]) for p in read(corpus / f"exercises.{language}.jsonl")
        }
        assert solved == {language == "cpp"}


def test_only_the_seed_decides_the_test_set(corpus, tmp_path):
    def test_set(folder):
        return (folder / "test.java.jsonl").read_text()

    assert test_set(make(tmp_path / "same", "--monolingual=1")) == test_set(corpus)
    assert test_set(make(tmp_path / "other", "--seed=2")) != test_set(corpus)


@pytest.mark.parametrize(
    ("language", "constant"),
    [("cpp", "return 1; }"), ("java", "return 1; } }"), ("python", "    return 1")],
)
def test_the_tests_pass_their_function_and_fail_a_constant(trainhost, corpus, language, constant):
    path = corpus / f"test.{language}.jsonl"
    problems = read(path)
    numeric = next(problem for problem in problems if "bool" not in problem["prompt"])
    samples = [(problem["task_id"], problem["canonical_solution"]) for problem in problems[:4]]
    lines = (
        json.dumps({"task_id": task_id, "completion": completion}) + "\n"
        for task_id, completion in [*samples, (numeric["task_id"], constant)]
    )
    flags = "--runner", language, "--samples", trainhost.write("samples.jsonl", "".join(lines))
    rulings = trainhost("judge", path, *flags).stdout.splitlines()
    assert sorted(json.loads(line)["verdict"] for line in rulings) == ["failed"] + ["passed"] * 4
