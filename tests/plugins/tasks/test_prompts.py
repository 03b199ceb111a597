"""Every task shows a decoder the same prompt, so that one can go on from another's model."""

import json

import pytest
from harness import BUILD
from mutation import seal
from plugins.tasks.test_pretrained import GPT2, Recorder, text_data
from plugins.tokenizers.pretrained import published, reference

PROMPT, END = "def f(a):\n", 256
ROBERTA = "FacebookAI/roberta-base"
ROWS = {
    "clm": {"prompt": PROMPT, "completion": "  a"},
    "dpo": {"prompt": PROMPT, "chosen": "  a", "rejected": "  b"},
}


def rows(trainhost, task):
    path = trainhost.write(f"{task}.jsonl", json.dumps(ROWS[task]))
    return {"plugin": "jsonl", "train": path, "columns": list(ROWS[task])}


def as_released(run):
    """The first release's checkpoints name no layout."""
    manifest = json.loads((run.checkpoint() / "manifest.json").read_text())
    del manifest["lineage"]
    seal(run.checkpoint(), manifest)


@pytest.mark.parametrize("name", [None, GPT2])
def test_all_tasks_open_a_prompt_alike(trainhost, name):
    tokenizer = name and published(name)
    expected = reference(tokenizer).encode(PROMPT).ids if name else [END, *PROMPT.encode()]
    recorder = Recorder(
        trainhost, tokenizer, rows(trainhost, "clm"), "clm", {"packing": "completions"}
    )
    assert recorder.sequences[0]["tokens"][: len(expected)] == expected
    assert recorder.prompt(PROMPT) == [expected]

    test = "def check(candidate):\n    assert candidate(2) == 2\n"
    problem = {
        "task_id": "1",
        "language": "python",
        "entry_point": "f",
        "prompt": PROMPT,
        "test": test,
    }
    code = {"plugin": "code", "train": trainhost.write("p.jsonl", json.dumps(problem))}
    data = {"text": text_data(trainhost, PROMPT), "pairs": rows(trainhost, "dpo")}
    data["code"] = code | {"prompt": "python", "solutions": []}
    tasks = {
        "clm": {"data": "text", "packing": "documents"},
        "dpo": {"data": "pairs", "plugin": BUILD / "examples/task/dpo.so"},
        "self_training": {"data": "code", "from": "prompt", "to": "python"},
    }
    init = {"init": recorder.run.path}
    tables = {"data": data, "task": tasks, "frozen": {"reference": init}}
    tables["model"] = init | {"decoder_only": True}
    recorder.run = trainhost.train("[run]\nthreads = 1\n[train]\nsteps = 0", tables, name="next")
    for task in tasks:
        assert recorder.prompt(PROMPT, "--task", task) == [expected], task


def test_a_stored_run_keeps_its_layout_through_every_resume(trainhost):
    recorder = Recorder(trainhost, None, rows(trainhost, "clm"), "clm", {"packing": "completions"})
    as_released(recorder.run)
    for steps in (2, 3):
        assert recorder.train(steps)[0]["tokens"] == [*(PROMPT + "  a").encode()]
    assert recorder.prompt(PROMPT) == [[*PROMPT.encode()]]


def test_a_tagger_gives_every_word_its_space_as_transformers_does(trainhost):
    from transformers import AutoTokenizer

    words = ["Angela", "visited", "Paris"]
    path = trainhost.write("tags", "".join(f"{word} O\n" for word in words))
    data = {"plugin": "conll", "train": path}
    recorder = Recorder(trainhost, published(ROBERTA), data, "token_classification", {})
    peer = AutoTokenizer.from_pretrained(ROBERTA, add_prefix_space=True)
    expected = peer(words, is_split_into_words=True).input_ids
    assert recorder.sequences[0]["tokens"] == expected
    trainhost("predict", recorder.run, stdin="  Angela\tvisited  Paris\n")
    assert recorder.take()[0]["tokens"] == expected

    as_released(recorder.run)
    unspaced = reference(published(ROBERTA)).encode(" ".join(words)).ids
    assert recorder.train(2)[0]["tokens"] == unspaced != expected
