"""All the tasks together, and the pairings that cannot work."""

import pytest

from plugins.tasks import toys

BOTH_WAYS = {"from": ["de", "en"], "to": ["de", "en"]}
ONE_WAY = {"data": "pairs", "from": "en", "to": "de"}
TASKS = {
    "mlm": {"data": "monolingual", "frequency_power": 0.5, "span_length": 2},
    "tlm": {"plugin": "mlm"} | ONE_WAY,
    "clm": {"data": "monolingual"},
    "pair_clm": {"plugin": "clm"} | ONE_WAY,
    "translation": {"data": "pairs", "label_smoothing": 0.1} | BOTH_WAYS,
    "denoising": {"data": "monolingual", "spans": "poisson", "weight": [[0, 1.0], [6, 0.1]]},
    "pair_denoising": {"plugin": "denoising", "end_step": 8} | ONE_WAY,
    "back_translation": {
        "data": "monolingual",
        "start_step": 3,
        "temperature": [[3, 2.0], [9, 0.5]],
    }
    | BOTH_WAYS,
    "deobfuscation": {"data": "functions", "from": "code", "to": "names"},
    "token_classification": {"data": "tagged"},
}


def all_data(trainhost):
    makers = toys.pairs, toys.monolingual, toys.functions, toys.tagged
    return {name: table for make in makers for name, table in make(trainhost).items()}


@pytest.mark.parametrize("update", ["joint", "per_task"])
def test_a_run_that_mixes_every_task_resumes_bit_equal(trainhost, update):
    model = {"plugin": "transformer", "dropout": 0.1}
    train = {"steps": 10, "update": update, "log_every": 1}
    config = toys.config(model, all_data(trainhost), TASKS, 10, train=train, eval={"every": 5})
    whole = trainhost.train(config, name="whole")
    for stop in (2, 6):
        trainhost.train(config, {}, "--stop-after", stop, name="broken")
    broken = trainhost.train(config, name="broken")

    saved = [(run.checkpoint(10) / "model.safetensors").read_bytes() for run in (whole, broken)]
    assert saved[0] == saved[1]
    for task in TASKS:
        for name in (f"train/{task}/loss", f"valid/{task}/loss"):
            assert whole.series(name) and whole.series(name) == broken.series(name)


@pytest.mark.parametrize(
    "model, task",
    [
        ("gpt", "mlm"),
        ("bert", "clm"),
        ("bert", "translation"),
        ("bert", "denoising"),
        ("bert", "back_translation"),
        ("bert", "deobfuscation"),
    ],
)
def test_a_model_that_cannot_do_the_task_is_refused(trainhost, model, task):
    message = trainhost.refuses(toys.config(model, all_data(trainhost), {task: TASKS[task]}, 1))
    assert task in message and model in message


@pytest.mark.parametrize(
    "task, table, cause",
    [
        ("translation", {"data": "pairs"}, "from"),
        ("translation", ONE_WAY | {"data": "monolingual"}, "'parallel'"),
        ("back_translation", TASKS["back_translation"] | {"generator": "absent"}, "absent"),
        ("token_classification", {"data": "monolingual"}, "no tags"),
        ("mlm", {"data": "monolingual", "length": 33}, "context of 32"),
        ("mlm", {"data": "monolingual", "keep": 0.6, "replace": 0.6}, "more than 1"),
        ("denoising", {"data": "monolingual", "spans": "fixed", "span_length": 1.5}, "whole"),
    ],
)
def test_a_task_that_cannot_work_is_refused(trainhost, task, table, cause):
    message = trainhost.refuses(toys.config("transformer", all_data(trainhost), {task: table}, 1))
    assert task in message and cause in message
