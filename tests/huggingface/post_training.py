"""Small experiments of `dpo`, `grpo` and `distillation`, on a random chat model."""

import json
import sys

import torch
import transformers
from harness import toml_value
from huggingface import chats

RATE = 0.005
PREFERENCES = [
    {"prompt": "Hello there.", "chosen": "Fine, and you?", "rejected": "Fine. Go away, user."},
    {"prompt": "Sum?", "chosen": "3", "rejected": "café"},
    {"prompt": "Name a very long river, please.", "chosen": "The Nile.", "rejected": "No"},
]
PROMPTS = [{"prompt": row["prompt"], "answer": row["chosen"]} for row in PREFERENCES]
CONVERSATIONS = [{"prompt": row["prompt"], "completion": row["chosen"]} for row in PREFERENCES]

# It applies to only some samples, and ties all those of one prompt.
LETTERS = """
def reward(prompt, completion):
    if prompt == "Sum?":
        return 0.5
    return None if len(completion) % 5 == 0 else sum(map(str.isalpha, completion)) / 10
"""
LETTERS_PROGRAM = f"""
import json, sys
{LETTERS}
for line in sys.stdin:
    sample = json.loads(line)
    print(reward(sample["prompt"], sample["completion"]))
"""
TASKS = {
    "dpo": (PREFERENCES, {"beta": 0.2}),
    "grpo": (PROMPTS, {"samples": 4, "max_tokens": 6, "keep_samples": True}),
    "distillation": (CONVERSATIONS, {}),
}


def write_models(trainhost):
    """The folders `base` and `teacher`. Both models often end their turn."""
    tokenizer, model = chats.write_model(trainhost, chats.template("smollm2"), context=512)
    tokenizer.eos_token = tokenizer.pad_token = "<|im_end|>"
    model.config.eos_token_id = model.generation_config.eos_token_id = tokenizer.eos_token_id
    torch.manual_seed(2)
    wider = {"hidden_size": 48, "num_hidden_layers": 1}
    teacher = transformers.LlamaForCausalLM(type(model.config)(**model.config.to_dict() | wider))
    for name, each in {"base": model, "teacher": teacher}.items():
        with torch.no_grad():
            each.lm_head.weight[tokenizer.eos_token_id] *= 4
        each.save_pretrained(trainhost.path / name)
        tokenizer.save_pretrained(trainhost.path / name)
    return tokenizer, model, teacher.eval()


def config(trainhost, task, rows=None, **options):
    """Two steps of plain SGD, each on all the rows."""
    usual_rows, usual = TASKS[task]
    rows = rows or usual_rows
    chats.write_rows(trainhost, rows, "rows.jsonl")
    tables = {
        "run": {"threads": 1},
        "data": {"rows": {"train": "rows.jsonl", "valid": "rows.jsonl"}},
        "model": {"init": "base"},
        "task": {task: {"batch_size": len(rows)} | usual | options},
        "optimizer": {"plugin": "sgd", "lr": RATE},
        "schedule": {"kind": "constant"},
        "train": {"steps": 2, "clip_norm": 0, "log_every": 1},
    }
    if task == "distillation":
        tables["frozen"] = {"teacher": {"init": "teacher"}}
    if task == "grpo":
        trainhost.write("letters.py", LETTERS_PROGRAM)
        command = [sys.executable, "-S", "letters.py"]
        tables["reward"] = {"letters": {"plugin": "command", "command": command}}
    return "".join(f"{name} = {toml_value(table)}\n" for name, table in tables.items())


def kept_samples(run):
    return [
        json.loads(line) for line in (run.path / "outputs/grpo.jsonl").read_bytes().splitlines()
    ]


def assert_same_updates(ours, theirs, start):
    """The sum of each parameter's gradients, from how far SGD has moved it."""
    assert ours.keys() == theirs.keys()
    sums = [{key: (start[key] - each[key]) / RATE for key in each} for each in (ours, theirs)]
    assert max(each.abs().max() for each in sums[1].values()) > 0.01
    torch.testing.assert_close(*sums, atol=1e-4, rtol=1e-4)


def exported_weights(trainhost, run):
    trainhost("export", run, "out")
    return transformers.AutoModelForCausalLM.from_pretrained(trainhost.path / "out").state_dict()
