"""The bundled rewards, on given samples and in `grpo`."""

import json
import shutil
import sys

import pytest
import sacrebleu
import tiny
from harness import settings, toml_value
from parallel import meshes

from plugins.tasks import toys


def check(trainhost, reward, samples, code=0):
    """`samples` are pairs of a completion and its reference."""
    tiny.write_corpus(trainhost)
    rows = [{"prompt": "Say", "completion": text, "reference": wanted} for text, wanted in samples]
    trainhost.write("samples.json", json.dumps([row | {"row": '{"n": 2}'} for row in rows]))
    text = tiny.CONFIG.replace("clm", "scoring").replace('d = "valid', 'd = "../valid')
    text = f"reward.own = {toml_value(reward)}\n" + text.replace("train.txt", "../train.txt")
    return trainhost("check", trainhost.write("own/exp.toml", text), *settings({}), code=code)


def rewards(trainhost, reward, samples):
    check(trainhost, reward, samples)
    return json.loads((trainhost.path / "rewards.json").read_text())


def test_answer_compares_the_final_answers(trainhost):
    cases = [
        ("76 - 25 = 51 dollars.", "51.0", 1),
        ("51, or 52", "51", 0),
        ("It is 76-25", "-25", 0),
        ("It is 76-25", "25", 1),
        ("So -$1,250.50!", "-1250.5", 1),
        ("1,2345", "2345", 1),
        ("About .5", "1/2", 1),
        ("The end.5", "5", 1),
        ("She has 72.", "48 + 24 = 72\n#### 72", 1),
        ("#### Step 1\nIt is 9", "9", 1),
        (r"\boxed{7} in 2 steps", "$7", 1),
        (r"\boxed{\frac{1}{2}}", "2", 0),
        (r"\boxed{\frac{1}{2}}", r"So \boxed{\frac{1}{2}}.", 1),
        (r"\boxed{7", "7", 0),
        ("<answer>1 2 3</answer>", "3", 0),
        ("<answer> Paris </answer> 3", "Paris", 1),
        (" Paris\n", "Paris", 1),
        ("Paris or Rome", "Paris", 0),
        ("Route 66", "Exit 66", 0),
        ("0.001", "0", 0),
        ("123456780", "123456789", 0),
        (r"\boxed{2}", "$2$", 1),
        (r"\boxed{\pi}", r"$\pi$", 1),
        *((rf"\boxed{{{each}}}", "2", 0) for each in (r"\sqrt{2}", r"2\pi", "x^2", "2i", "−2")),
        *((rf"\boxed{{{each}}}", "2", 1) for each in ("x = 2", r"\$2", r"2\text{ cm}", "2 cats.")),
        (r"\boxed{1{,}000}", "1000", 1),
        ("", "3", 0),
        ("3", "", None),
    ]
    found = rewards(trainhost, {"plugin": "answer"}, [case[:2] for case in cases])
    assert [(*case[:2], value) for case, value in zip(cases, found, strict=True)] == cases

    pairs = [("51", "51.0"), ("Route 66", "Exit 66"), ("3.14", "3.1416"), ("Paris", "Paris")]
    assert rewards(trainhost, {"plugin": "answer", "match": "exact"}, pairs) == [0, 0, 0, 1]
    numeric = {"plugin": "answer", "match": "numeric", "tolerance": 1e-3}
    assert rewards(trainhost, numeric, pairs) == [1, 1, 1, None]


def test_regex_searches_or_matches_the_whole(trainhost):
    samples = [(text, "") for text in ("né", " né\n", "né!", "1\nné", "")]
    regex = {"plugin": "regex", "pattern": r"^\w\w|^$"}
    assert rewards(trainhost, regex, samples) == [1, 1, 1, 0, 1]
    assert rewards(trainhost, regex | {"whole": True}, samples) == [1, 1, 0, 0, 1]
    backtracking = {"plugin": "regex", "pattern": r"(\w+\s?)+", "whole": True}
    assert rewards(trainhost, backtracking, [("a" * 80 + "!", "")]) == [0]
    refused = check(trainhost, regex | {"pattern": "a)(b"}, samples, code=2)
    assert "reward.own.pattern cannot be used" in refused.stderr


@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_metric_is_sacrebleus_score_of_each_sentence(trainhost, name):
    reference = "A man in a blue shirt is standing on a ladder."
    texts = ["A man in blue stands on a ladder.", reference, "A man", "Cats", ""]
    score = getattr(sacrebleu, f"sentence_{name}")
    expected = [score(text, [reference]).score / 100 for text in texts]
    samples = [(text, reference) for text in texts] + [("A man", "")]
    found = rewards(trainhost, {"plugin": "metric", "metric": name}, samples)
    assert found == pytest.approx([*expected, None])


def command(trainhost, source):
    """It lies beside the config, and not in the current folder."""
    trainhost.write("own/reward.py", f"import json, sys, time\n{source}")
    return {"plugin": "command", "command": [sys.executable, "-S", "reward.py"]}


def test_a_command_reads_and_prints_json_lines(trainhost):
    source = """
for line in sys.stdin:
    sample = json.loads(line)
    size = len(sample["completion"]) * sample["row"]["n"]
    print({"a": size, "b": None, "c": size > 1, "d": '{"reward": -0.5}'}[sample["reference"]])
"""
    samples = [("é\n" * 100_000, "a"), ("x", "b"), ("x", "c"), ("x", "d")]
    assert rewards(trainhost, command(trainhost, source), samples) == [400_000, None, 1, -0.5]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("print(1); print(2)", "printed 2 rewards for 1 samples"),
        ("print('loading')", "printed 'loading', which is no number"),
        ("print(1); raise KeyError('answer')", "exited with 1"),
        ("time.sleep(100)", "exceeded its timeout"),
    ],
)
def test_a_failing_command_is_named(trainhost, source, cause):
    reward = command(trainhost, source) | {"timeout": 1 if "sleep" in source else 100}
    message = check(trainhost, reward, [("x", "")], code=1).stderr
    assert cause in message and "[reward.own]" in message


def digits(trainhost, steps, **tables):
    """Any function passes that returns 1, and the model has to write only that digit."""
    prompt, tests = "def f():\n    return ", "def check(f):\n    assert f() == 1"
    rows = [
        {"task_id": f"P/{i}", "prompt": prompt, "test": tests, "entry_point": "f"} for i in range(4)
    ]
    rows[3]["prompt"] = "def f():\n    return 0 + 1 - 2 + "
    file = trainhost.write("problems.jsonl", toys.lines(map(json.dumps, rows)))
    data = {"plugin": "code", "train": file, "valid": file, "prompt": "python", "solutions": []}
    data["lang"] = "python"
    task = {"from": "prompt", "to": "python", "rewards": "tests", "max_tokens": 1, "batch_size": 4}
    model = {"plugin": "gpt", "context": 48, "layers": 2}
    tables |= {"train": {"steps": steps, "log_every": 1}, "schedule": {}}
    return toys.config(model, {"problems": data}, {"grpo": task | {"samples": 16}}, steps, **tables)


def test_grpo_learns_to_pass_tests_and_logs_the_verdicts(trainhost):
    run = trainhost.train(digits(trainhost, 15))
    rates = run.series("train/grpo/reward")
    assert rates[1] < 0.25 and rates[15] > 0.6 and run.last("valid/grpo/reward") >= 0.75
    counts = {k: v for k, v in run.metrics[0].items() if k.startswith("train/grpo/verdicts/")}
    assert sum(counts.values()) == 64 and counts["train/grpo/verdicts/passed"] == 64 * rates[1]
    assert "train/grpo/rejected" in run.stderr


def test_tests_run_once_for_the_ranks_that_share_an_example(trainhost):
    text = digits(trainhost, 2, optimizer={"plugin": "sgd", "lr": 0.1})
    alone = meshes.train(trainhost, text, {}, {})
    divided = meshes.train(trainhost, text, {}, {"tensor": 2, "pipeline": 2})
    meshes.assert_same(divided, alone, has_differences=True)


@pytest.mark.parametrize("model", ["transformer", "gpt"])
def test_grpo_improves_a_translator_by_chrf(trainhost, model):
    task = {"from": "en", "to": "de", "rewards": "metric", "max_tokens": 6, "batch_size": 8}
    run = trainhost.train(
        toys.config(model, toys.pairs(trainhost), {"grpo": task}, 40), {"train.log_every": 1}
    )
    rates = list(run.series("train/grpo/reward").values())
    assert sum(rates[-5:]) > 1.5 * sum(rates[:5])
    sources = (trainhost.path / "pairs.valid.en").read_text().splitlines()
    lines = toys.translate(trainhost, run, sources, "--max-tokens", 6, "--jsonl")
    scores = [
        sacrebleu.sentence_chrf(json.loads(line)["text"], [toys.german(source)]).score / 100
        for line, source in zip(lines, sources, strict=True)
    ]
    assert run.last("valid/grpo/reward") == pytest.approx(sum(scores) / len(scores))


def test_a_list_of_answers_a_stop_text_and_a_reward_without_a_table(trainhost):
    rows = [{"problem": "abc", "answer": ["x", "a", "b"]}]
    data = {"rows": {"train": trainhost.write("rows.jsonl", json.dumps(rows)), "chat": False}}
    task = {"rewards": "answer", "stop": ["c", "\n"], "keep_samples": True, "max_tokens": 3}
    text = toys.config("gpt", data, {"grpo": task | {"batch_size": 1, "samples": 256}}, 2)
    trainhost.train(text, {}, "--stop-after", 1)
    kept = (trainhost.train(text).path / "outputs/grpo.jsonl").read_text().splitlines()
    samples = list(map(json.loads, kept))
    assert len(samples) == 512 and not any("c" in each["completion"] for each in samples)
    assert {each["completion"] for each in samples if each["reward"] == 1} == {"a", "b"}


def test_the_program_in_a_copied_project_needs_trust(trainhost):
    for name in ("train", "valid"):
        trainhost.write(f"own/{name}.txt", tiny.sentences(4, seed=1))
    reward = {"plugin": "command", "command": ["awk", "{print NR}"]}
    text = tiny.CONFIG.replace("[task.clm]", "[task.grpo]\nmax_tokens = 2")
    text = f"reward.own = {toml_value(reward)}\nrun.dir = 'run'\n{text}"
    trainhost("run", trainhost.write("own/exp.toml", text), *settings({"train.steps": 1}))
    trainhost("eval", "own/run")
    shutil.copytree(trainhost.path / "own", trainhost.path / "theirs")
    message = trainhost("eval", "theirs/run", code=2).stderr
    assert "reward.own.folder" in message and "--trust-plugins" in message
