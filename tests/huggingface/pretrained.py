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
    # Only the eager attention has Gemma's soft cap.
    model, report = CLASSES[task].from_pretrained(
        source, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if not isinstance(source, str):
        assert not any(report.values()), report
    return model.eval()


def load_tokenizer(source):
    """One that marks languages is set to translate English to German."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    if isinstance(tokenizer, transformers.M2M100Tokenizer):
        tokenizer.src_lang, tokenizer.tgt_lang = "en", "de"
    elif isinstance(tokenizer, transformers.NllbTokenizer):
        tokenizer.src_lang, tokenizer.tgt_lang = "eng_Latn", "deu_Latn"
    return tokenizer


def translation_loss(tokenizer, model, sources=TEXTS):
    batch = tokenizer(sources, text_target=TEXTS[::-1], padding=True, return_tensors="pt")
    batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
    return model(**batch).loss.item()


def inputs_for(task, tokenizer, model):
    """Arguments for transformers' model, with labels."""
    ids = tokenizer(TEXTS[0], return_tensors="pt").input_ids
    if task == "translation":
        labels = tokenizer(text_target=TEXTS[1], return_tensors="pt").input_ids
        shifted = torch.nn.functional.pad(
            labels, (1, -1), value=model.config.decoder_start_token_id
        )
        return {"input_ids": ids, "decoder_input_ids": shifted}, labels[0]
    if task == "clm":
        return {"input_ids": ids[:, :-1]}, ids[0, 1:]
    masked = ids.clone()
    masked[0, random.Random(1).sample(range(1, ids.size(1) - 1), 3)] = tokenizer.mask_token_id
    return {"input_ids": masked}, ids[0]


def write_example(trainhost, task, inputs, labels):
    """For the probe."""
    sequences = [
        {"tokens": ids[0].tolist(), "causal": task == "clm" or "decoder" in name}
        for name, ids in inputs.items()
    ]
    sequences[-1]["labels"] = labels.tolist()
    trainhost.write("examples.json", json.dumps([sequences]))


def our_logits(trainhost, source, task, inputs, labels, changes=None):
    write_example(trainhost, task, inputs, labels)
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
    # trainhost does not count a forced token of the target language.
    forced = int(getattr(tokenizer, "tgt_lang", None) is not None)
    flags = "--task", task, "--max-tokens", 12 - forced, "--jsonl"
    lines = trainhost("generate", source, *flags, stdin=toys.lines(TEXTS)).stdout.splitlines()
    for text, line in zip(TEXTS, lines, strict=True):
        ids = tokenizer(text, return_tensors="pt").input_ids
        found = model.generate(ids, max_new_tokens=12, do_sample=False)
        new = found[0, ids.size(1) if task == "clm" else 1 + forced :].tolist()
        if new[-1] == tokenizer.eos_token_id:
            new.pop()
        while task == "translation" and new[:1] == [tokenizer.bos_token_id]:
            new.pop(0)
        assert json.loads(line)["text"] == tokenizer.decode(new, clean_up_tokenization_spaces=False)


def assert_same_beam_scores(beams, inputs, model):
    """Of beams that were found with the KV cache."""
    name = list(inputs)[-1]
    for beam in beams:
        tokens = torch.tensor(beam["tokens"])
        whole = inputs | {name: torch.cat([inputs[name], tokens[None, :-1]], 1)}
        logits = model(**whole).logits[0, -len(tokens) :]
        score = -torch.nn.functional.cross_entropy(logits, tokens, reduction="sum").item()
        assert beam["score"] == pytest.approx(score, abs=1e-3)


ONE_PLAIN_STEP = {"train.steps": 1, "train.clip_norm": 0, "task.probe.weight": 1}
ONE_PLAIN_STEP |= {"schedule.kind": "constant", "schedule.warmup": 0, "optimizer.lr": 0.1}
ONE_PLAIN_STEP |= dict.fromkeys(
    ("model.dropout", "model.attention_dropout", "model.activation_dropout", "model.layer_drop"), 0
)


def assert_same_step(trainhost, folder, task):
    """One step of SGD on both sides. The export shows our gradients under transformers' names."""
    config = experiment(trainhost, folder, task)
    tokenizer, model = load_tokenizer(folder), load(task, folder)
    inputs, labels = inputs_for(task, tokenizer, model)
    write_example(trainhost, task, inputs, labels)
    changes = {f"task.{task}.weight": 0, "task.probe.beam": 0 if task == "mlm" else 2}
    run = trainhost.train(config, ONE_PLAIN_STEP | changes)
    assert "left new" not in run.stderr and "not used" not in run.stderr

    report = json.loads((trainhost.path / "report.json").read_text())
    logits = model(**inputs).logits[0]
    ours = torch.tensor(report["logits"]).view_as(logits)
    torch.testing.assert_close(ours, logits, rtol=0, atol=1e-3)
    if task != "mlm":
        assert_same_beam_scores(report["beams"][0], inputs, model)
    if task == "translation":
        loss = run.series("valid/translation/loss")[0]
        assert loss == pytest.approx(translation_loss(tokenizer, model), abs=1e-4)

    trainhost("export", run, "out")
    out = trainhost.path / "out"
    exported, again = load_tokenizer(out), load(task, out)
    assert (type(again), type(exported)) == (type(model), type(tokenizer))
    assert exported(TEXTS).input_ids == tokenizer(TEXTS).input_ids
    torch.nn.functional.cross_entropy(logits, labels).backward()
    for name, before in model.named_parameters():
        gradient = (before - again.get_parameter(name)) / ONE_PLAIN_STEP["optimizer.lr"]
        tolerance = 1e-5 + 1e-3 * before.grad.abs().max().item()
        torch.testing.assert_close(gradient, before.grad, rtol=0, atol=tolerance, msg=name)
    model.load_state_dict(again.state_dict())
    torch.testing.assert_close(again(**inputs).logits, model(**inputs).logits)
    if task != "mlm":
        assert_same_greedy_text(trainhost, run, task, exported, again)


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
