"""The sources are words, and the tests want a function that returns the first letter's number.

The model starts from mostly wrong answers. Its second guess is right for "a" to "d", and it has
never seen the right answer for "e" and "f", so every batch has rows that fail.
"""

import json
import random

import pytest
from harness import Workspace
from parallel import meshes

from plugins.tasks import toys

WANTED = {"a": 1, "b": 2, "c": 3, "d": 4, "e": -1, "f": -1}
SOLVABLE = "abcd"
# Two languages for one runner, which is the quickest.
STYLES = {"python": "def f():return {}", "python_2": "def g():return({})"}
TASK = {"data": "problems", "from": "java", "to": "python", "candidates": 2, "cache_warmup": 8}
TWO_TARGETS = {"to": list(STYLES)}
RUNNERS = {"python_2": {"plugin": "python"}}
MODEL = {"context": 48}


def guess(word, draw):
    return WANTED[word[0]] if word[0] in SOLVABLE and draw.random() < 0.35 else 0


def result_of(function):
    defined = {}
    exec(function, {}, defined)
    return next(iter(defined.values()))()


def problems(trainhost, **fields):
    def split(name, count):
        words = sorted(set(toys.sentences(count, name)), key=lambda word: word[::-1])
        rows = [(f"id-{word}", word, dict.fromkeys(STYLES, WANTED[word[0]])) for word in words]
        return toys.problems(trainhost, name, rows, **fields)

    return {
        "problems": {"plugin": "code", "train": split("train", 200), "valid": split("valid", 30)}
    }


@pytest.fixture(scope="module")
def misled(tmp_path_factory):
    trainhost = Workspace(tmp_path_factory.mktemp("misled"))
    draw = random.Random(1)

    def content(words):
        guesses = {
            to: [style.format(guess(w, draw)) for w in words] for to, style in STYLES.items()
        }
        return {"java": words} | guesses

    task = {"from": "java", "to": list(STYLES), "eval": {"metrics": []}}
    data = toys.dataset(trainhost, "guesses", "parallel", content)
    model = {"plugin": "transformer"} | MODEL
    return trainhost.train(toys.config(model, data, {"translation": task}, 250)).path


@pytest.fixture
def train(trainhost, misled):
    def train(steps, task=None, *flags, name="run", code=0, lr=0.003, data=None, **tasks):
        text = toys.config(
            {"plugin": "transformer", "init": misled} | MODEL,
            data or problems(trainhost),
            {"self_training": TASK | (task or {})} | tasks,
            steps,
            runner=RUNNERS,
            tokenizer={"plugin": "char", "from_init": True},
        )
        changes = {"optimizer.lr": lr, "train.log_every": 1}
        return trainhost.train(text, changes, *flags, name=name, code=code)

    return train


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def kept(run):
    return json_lines(run.path / "outputs/self_training.jsonl")


def cached(run):
    return json_lines(run.checkpoint() / "task.self_training.state")


def texts(line):
    return {side: text for side, text in line.items() if side not in ("id", "step")}


def test_it_learns_what_passes_and_keeps_nothing_else(train):
    run = train(60, TWO_TARGETS | {"batch_size": 8})
    solvable = [word[0] in SOLVABLE for word in set(toys.sentences(30, "valid"))]
    assert run.last("valid/self_training/ca@1") == pytest.approx(sum(solvable) / len(solvable))
    assert run.series("train/self_training/first_pass_rate")[1] == 0
    assert 0 < run.series("train/self_training/pass_rate")[1] < 1

    lines = kept(run)
    for line in lines:
        word = line["id"].removeprefix("id-")
        assert line.get("java", word) == word
        assert all(result_of(line[to]) == WANTED[word[0]] for to in STYLES if to in line)
    assert {tuple(texts(line)) for line in lines} == {
        ("java", "python"),
        ("java", "python_2"),
        ("python", "python_2"),
    }
    pairs = sorted(json.dumps(pair) for pair in cached(run))
    assert pairs == sorted({json.dumps(texts(line)) for line in lines})


def test_it_learns_the_way_back_unless_told_not_to(train):
    def examples(name, **task):
        run = train(1, task, name=name)
        return run.last("train/examples") / len(kept(run))

    assert examples("both") == 2
    assert examples("forward", reverse=False) == 1


def test_translation_gives_the_metric_its_beams_and_samples(train, trainhost):
    data = problems(trainhost)
    path = data["problems"]["valid"]
    rows = [row | {"python_function": "def f():0"} for row in json_lines(path)]
    path.write_text(toys.lines(map(json.dumps, rows)))
    scoring = {"weight": 0, "eval": {"metrics": ["pass"], "beam": 2, "samples": 8}}
    run = train(0, scoring, data=data, translation={"from": "java", "to": "python"} | scoring)
    solvable = sum(row["java_function"][0] in SOLVABLE for row in rows) / len(rows)
    for task in ("translation", "self_training"):
        assert run.last(f"valid/{task}/ca@1") == 0
        assert run.last(f"valid/{task}/ca@2") == pytest.approx(solvable)
        assert 0 < run.last(f"valid/{task}/pass@1") < run.last(f"valid/{task}/pass@8") <= solvable
    assert run.last("valid/self_training/loss") == run.last("valid/translation/loss")


def test_it_resumes_bit_for_bit(train):
    task = TWO_TARGETS | {"batch_size": 8, "temperature": 1.0, "removal": 0.5, "cache_size": 10}
    whole = train(8, task, name="whole")
    train(8, task, "--stop-after", 6, "--set", "checkpoint.every=3", name="broken")
    # Going back a checkpoint also takes back the lines that were written since.
    broken = train(8, task, "--resume-from", 3, name="broken")
    assert max(whole.series("train/self_training/read_rate").values()) > 0
    assert (kept(broken), cached(broken)) == (kept(whole), cached(whole))
    weights = (run.checkpoint() / "model.safetensors" for run in (whole, broken))
    assert len({path.read_bytes() for path in weights}) == 1


def initial_cache(trainhost, count):
    pairs = [{"java": "a" * (i + 1), "python": "def f():return 1"} for i in range(count)]
    return trainhost.write("initial.jsonl", toys.lines(map(json.dumps, pairs))), pairs


def test_what_a_record_gives_does_not_depend_on_its_batch(train, trainhost):
    path, initial = initial_cache(trainhost, 30)
    task = {"initial_cache": path, "removal": 1, "temperature": 1.0, "candidates": 4}
    few, many = (train(1, task | {"batch_size": n}, name=f"of-{n}") for n in (12, 32))
    assert 0 < len(kept(few)) < len(kept(many))
    assert kept(few) == kept(many)[: len(kept(few))]
    gone = [{pair["java"] for pair in initial if pair not in cached(run)} for run in (few, many)]
    assert set() < gone[0] < gone[1]


def test_a_cache_is_read_while_it_is_warm(train, trainhost):
    path, initial = initial_cache(trainhost, 8)
    task = {"initial_cache": path, "read_ratio": 1, "read_size": 3, "batch_size": 2}
    run = train(2, task, name="read")
    assert list(run.series("train/self_training/read_rate").values()) == [1, 1]
    assert run.last("train/examples") == 2 * 2 * 3 * 2
    assert cached(run) == initial

    run = train(2, task | {"removal": 1}, name="drained")
    assert list(run.series("train/self_training/read_rate").values()) == [1, 0]
    assert run.last("train/self_training/cached_pairs") < 8


def test_a_full_cache_loses_its_oldest_pairs(train):
    run = train(3, {"cache_size": 8, "read_ratio": 0})
    assert len(kept(run)) > 8
    assert cached(run) == list(map(texts, kept(run)[-8:]))


def test_unjudgeable_problems_are_dropped_and_counted(train, trainhost):
    def tests(id_):
        """A function cannot be sent to a candidate."""
        own = toys.UNIT_TEST.format(WANTED[id_[3]])
        return own.replace("f_filled()", "f_filled(abs)") if id_[3] in "abef" else own

    data = problems(trainhost, python_translated_tests=tests)
    run = train(1, {"batch_size": 48}, lr=0, data=data)
    assert {line["java"][0] for line in kept(run)} == set("cd")
    assert "it is unjudgeable" in run.stderr
    assert run.series("train/self_training/pass_rate") == {1: 1}


def test_the_filters_follow_their_knots(train, trainhost):
    data = problems(
        trainhost,
        mutation_score=lambda id_: 0.5 if id_.startswith("id-a") else 0.9,
        asserts_count=lambda id_: 1 if id_.startswith("id-b") else 2,
    )
    task = {"min_mutation_score": [[1, 0.9], [2, 0.5]], "min_asserts": [[2, 2], [3, 1]]}
    run = train(3, task | {"batch_size": 48, "read_ratio": 0}, lr=0, data=data)
    letters = [{line["java"][0] for line in kept(run) if line["step"] == n} for n in (1, 2, 3)]
    assert letters == [set("cd"), set("acd"), set("abcd")]
    assert "below min_mutation_score" in run.stderr and "below min_asserts" in run.stderr


def test_a_step_in_which_nothing_passes_is_empty(train):
    run = train(1, {"candidates": 1}, code=1)
    assert "empty step" in run.stderr and "has learnt nothing" in run.stderr
    assert cached(run) == []


@pytest.mark.parametrize(
    ("task", "initial", "message"),
    [
        ({"to": "cpp"}, None, "no unit tests for 'cpp'"),
        ({"cache_size": 7}, None, "below cache_warmup"),
        ({}, '{"java": "a", "rust": "b"}', "no line with both sides"),
        ({}, '{"java": "a", "python": "b"}\n{"java"', "initial.jsonl:2"),
    ],
)
def test_mistakes_are_refused(train, trainhost, task, initial, message):
    if initial:
        task = task | {"initial_cache": trainhost.write("initial.jsonl", initial)}
    assert message in train(1, task, code=2).stderr


def prompt_for(letter):
    return f"def {letter}():\n"


@pytest.mark.parametrize("continues", [True, False])
def test_a_decoder_learns_from_its_passing_solutions(trainhost, continues):
    def problem(letter):
        test = f"def check(candidate):\n    assert candidate() == {WANTED[letter]}\n"
        return json.dumps({"task_id": f"MBPP/{letter}", "prompt": prompt_for(letter), "test": test})

    def program(letter):
        whole = f"{prompt_for(letter)}    return {guess(letter, draw)}"
        return json.dumps({"prompt": prompt_for(letter), "python": whole})

    draw = random.Random(1)
    programs = trainhost.write("programs.jsonl", toys.lines(map(program, toys.LETTERS * 100)))
    prompts = trainhost.write("prompts.jsonl", toys.lines(map(problem, toys.LETTERS)))
    data = {
        "programs": {"plugin": "parallel", "train": programs},
        "prompts": {"plugin": "code", "prompt": "python", "train": prompts, "valid": prompts},
    }
    start = (
        {"plugin": "clm", "langs": "python", "packing": "documents"}
        if continues
        else {"plugin": "translation", "from": "prompt", "to": "python"}
    )
    task = {"data": "prompts", "from": "prompt", "continue_prompt": continues, "start_step": 201}
    task |= {"temperature": 1.0, "candidates": 8, "batch_size": 6, "cache_warmup": 2}
    tasks = {"start": start | {"data": "programs", "end_step": 200}, "self_training": TASK | task}
    # It puts a space before each line, which a completion must not gain or lose.
    tokenizer = {"plugin": "sentencepiece", "vocab_size": 300}
    text = toys.config("gpt", data, tasks, 260, tokenizer=tokenizer)
    run = trainhost.train(text, {"eval.every": 200, "optimizer.lr": 0.005})

    accuracy = run.series("valid/self_training/ca@1")
    assert accuracy[200] < 2 / 6
    assert accuracy[260] == pytest.approx(4 / 6)
    assert {(line["prompt"], line["python"]) for line in kept(run)} == {
        (
            prompt_for(letter),
            f"{'' if continues else prompt_for(letter)}    return {WANTED[letter]}",
        )
        for letter in SOLVABLE
    }


@pytest.mark.parametrize("ranks, zero", [(3, 0), (2, 3)])
def test_ranks_keep_and_learn_what_one_process_does(train, ranks, zero):
    """With three records a step, a rank often has no candidate that passes."""
    task = TWO_TARGETS | {"batch_size": 3, "cache_warmup": 2, "eval": {"beam": 2}}
    flags = "--set", "optimizer.eps=1e-3"
    alone = train(8, task, *flags, name="alone")
    divided = train(8, task, *flags, "--nproc", ranks, "--set", f"parallel.zero={zero}")
    assert kept(divided) == kept(alone) != []
    assert cached(divided) == cached(alone)
    meshes.assert_same(divided, alone)


def test_tensor_and_pipeline_ranks_share_their_verdicts(train):
    flags = "--set", "optimizer.eps=1e-3"
    alone = train(3, {}, *flags, name="alone")
    mesh = "--nproc", 4, "--set", "parallel.tensor=2", "--set", "parallel.pipeline=2"
    divided = train(3, {}, *flags, *mesh)
    assert kept(divided) == kept(alone) != []
    meshes.assert_same(divided, alone)
    first = {
        name.removeprefix("train/self_training/"): value for name, value in alone.metrics[1].items()
    }
    assert (first["samples"], first["verdicts/passed"]) == (32, 16 * first["pass_rate"])
    assert "train/self_training/rejected" in alone.stderr


def test_the_unit_tests_of_someone_elses_run_need_trust(train, trainhost):
    run = train(1, {})
    trainhost("eval", run)
    trainhost.env["XDG_STATE_HOME"] = str(trainhost.path / "other-state")
    assert "--trust-plugins" in trainhost("eval", run, code=2).stderr
    trainhost("eval", run, "--trust-plugins")
