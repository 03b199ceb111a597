"""Hugging Face models on both sides: in transformers, and in trainhost."""

import json
import random

import pytest
import torch
import transformers
from harness import settings, unavailable
from huggingface_hub import constants, snapshot_download

from plugins.tasks import toys

TEXTS = [
    "The capital of France is Paris, and the river Seine flows through it.",
    "Once upon a time there was a little robot",
    "Water boils at one hundred degrees.",
]
CLASSES = {
    "clm": transformers.AutoModelForCausalLM,
    "mlm": transformers.AutoModelForMaskedLM,
    "translation": transformers.AutoModelForSeq2SeqLM,
}


def from_hub(trainhost, name):
    """What `init` calls it. Both sides share the user's cache, so that it is fetched once."""
    trainhost.env["HF_HUB_CACHE"] = constants.HF_HUB_CACHE
    try:
        snapshot_download(name, allow_patterns=["config.json"])
    except Exception as error:
        unavailable(f"cannot download {name}: {error}")
    return f"hf:{name}"


def experiment(trainhost, init, task, **tables):
    """Two steps of `task` from `init`, with a probe beside it."""
    text = str(trainhost.write("text.txt", toys.lines(TEXTS)))
    data = {"lines": {"plugin": "text", "train": text, "valid": text, "lang": "en"}}
    main = {"data": "lines", "packing": "documents"}
    if task == "translation":
        files = {"en": text, "de": str(trainhost.write("text.de", toys.lines(TEXTS[::-1])))}
        data["pairs"] = {"plugin": "parallel", "train": files, "valid": files}
        main = {"data": "pairs", "from": "en", "to": "de", "eval": {"metrics": []}}
    data["unused"] = {"plugin": "text", "train": text, "lang": "en"}
    probe = {"data": "unused", "from": "en", "to": "de", "weight": 0, "batch_size": 1}
    whole = {
        "data": data,
        "model": {"init": str(init)},
        "task": {task: main | {"batch_size": 3}, "probe": probe},
        "optimizer": {"plugin": "sgd", "lr": 0.01},
        "train": {"steps": 2},
    } | tables
    trainhost.write("examples.json", "[]")
    return trainhost.write(
        "exp.toml", toys.lines(f"{k} = {toys.toml_value(v)}" for k, v in whole.items())
    )


def load(task, source):
    """It fails if a weight is missing, left over, or of another shape."""
    model, report = CLASSES[task].from_pretrained(
        source, dtype=torch.float32, output_loading_info=True
    )
    if not isinstance(source, str):
        assert not any(report.values()), report
    return model.eval()


def inputs_for(task, tokenizer, model):
    """Arguments for transformers' model, with labels."""
    ids = tokenizer(TEXTS[0], return_tensors="pt").input_ids
    if task == "translation":
        labels = tokenizer(text_target=TEXTS[1], return_tensors="pt").input_ids
        shifted = model.prepare_decoder_input_ids_from_labels(labels)
        return {"input_ids": ids, "decoder_input_ids": shifted}, labels[0]
    if task == "clm":
        return {"input_ids": ids[:, :-1]}, ids[0, 1:]
    masked = ids.clone()
    masked[0, random.Random(1).sample(range(1, ids.size(1) - 1), 3)] = tokenizer.mask_token_id
    return {"input_ids": masked}, ids[0]


def our_logits(trainhost, source, task, inputs, labels, changes=None):
    sequences = [
        {"tokens": ids[0].tolist(), "causal": task == "clm" or "decoder" in name}
        for name, ids in inputs.items()
    ]
    sequences[-1]["labels"] = labels.tolist()
    trainhost.write("examples.json", json.dumps([sequences]))
    trainhost("predict", source, "--task", "probe", *settings(changes), stdin="x\n")
    report = json.loads((trainhost.path / "report.json").read_text())
    return torch.tensor(report["logits"]).view(len(labels), -1)


@torch.no_grad()
def assert_same_logits(trainhost, source, task, tokenizer, model):
    """Returns ours."""
    inputs, labels = inputs_for(task, tokenizer, model)
    ours = our_logits(trainhost, source, task, inputs, labels)
    # Rows that only pad the vocabulary have no logit here.
    theirs = model(**inputs).logits[0, :, : len(tokenizer)]
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-3)
    losses = [torch.nn.functional.cross_entropy(each, labels).item() for each in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)
    return ours


def assert_same_greedy_text(trainhost, source, task, tokenizer, model):
    flags = "--task", task, "--max-tokens", 12, "--jsonl"
    lines = trainhost("generate", source, *flags, stdin=toys.lines(TEXTS)).stdout.splitlines()
    for text, line in zip(TEXTS, lines, strict=True):
        ids = tokenizer(text, return_tensors="pt").input_ids
        found = model.generate(ids, max_new_tokens=12, do_sample=False)
        new = found[0, ids.size(1) if task == "clm" else 1 :].tolist()
        if new[-1] == tokenizer.eos_token_id:
            new.pop()
        assert json.loads(line)["text"] == tokenizer.decode(new, clean_up_tokenization_spaces=False)


def assert_round_trip(trainhost, init, task, changes=None):
    """The same in, and after fine-tuning, the same out. Returns the run and the exported model."""
    config = experiment(trainhost, init, task)
    source = init.removeprefix("hf:") if isinstance(init, str) else str(init)
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(source), load(task, source)
    before = assert_same_logits(trainhost, config, task, tokenizer, model)
    if task != "mlm":
        assert_same_greedy_text(trainhost, config, task, tokenizer, model)

    run = trainhost.train(config, changes)
    assert "left new" not in run.stderr or "lora_rank" in str(changes)
    trainhost("export", run, "out")
    out = trainhost.path / "out"
    exported, again = transformers.AutoTokenizer.from_pretrained(out), load(task, out)
    if task != "mlm":
        assert again.generation_config.pad_token_id == model.generation_config.pad_token_id
        assert again.generation_config.eos_token_id == model.generation_config.eos_token_id
    assert exported(TEXTS).input_ids == tokenizer(TEXTS).input_ids
    after = assert_same_logits(trainhost, run, task, exported, again)
    assert (after - before).abs().max() > 1e-2
    return run, again
