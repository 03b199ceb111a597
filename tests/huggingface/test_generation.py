"""generation_config.json, special tokens in text, and an export's side files."""

import json

import pytest
import torch
import transformers
from huggingface import pretrained
from huggingface.pretrained import TEXTS, experiment
from huggingface.test_families import save_random

from plugins.tasks import toys


def our_texts(trainhost, source, task, *flags, texts=TEXTS):
    stdin = toys.lines(map(json.dumps, texts))
    output = trainhost("generate", source, "--task", task, "--jsonl", *flags, stdin=stdin).stdout
    return [json.loads(line)["text"] for line in output.splitlines()]


def their_ids(folder, task, texts=TEXTS, **options):
    """What plain `generate` adds to each text, less the end token."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = pretrained.load(task, folder)
    ends = model.generation_config.eos_token_id
    added = []
    for text in texts:
        inputs = tokenizer(text, return_tensors="pt")
        start = 1 if model.config.is_encoder_decoder else inputs.input_ids.size(1)
        ids = model.generate(**inputs, **options)[0, start:].tolist()
        added.append(ids[:-1] if ids[-1] in (ends if isinstance(ends, list) else [ends]) else ids)
    return added


def their_texts(folder, task, texts=TEXTS, **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return [tokenizer.decode(ids) for ids in their_ids(folder, task, texts, **options)]


def set_generation(folder, settings, name="generation_config.json"):
    path = folder / name
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def test_each_setting_of_a_decoder_gives_the_text_of_transformers(trainhost):
    folder = save_random(trainhost, "llama")
    config = experiment(trainhost, folder, "clm")
    set_generation(folder, {"max_new_tokens": 14})
    original = (folder / "generation_config.json").read_text()
    plain, (first, second, third) = their_texts(folder, "clm"), their_ids(folder, "clm")
    ends = {"eos_token_id": [0, first[3], second[5]]}
    seen = [plain]
    for settings in [
        ends,
        ends | {"min_new_tokens": 7},
        ends | {"min_length": 30, "max_new_tokens": None, "max_length": 45},
        ends | {"num_beams": 3, "length_penalty": 2.0},
        {"repetition_penalty": 1.8},
        {"repetition_penalty": 1.8, "num_beams": 2},
        {"no_repeat_ngram_size": 2},
        {"bad_words_ids": [first[1:3], [second[0]]], "suppress_tokens": [third[2]]},
        {"begin_suppress_tokens": [first[0]], "forced_eos_token_id": 0},
        {"sequence_bias": [[[first[1], 70], 30.0], [[second[2]], -9.0]]},
    ]:
        (folder / "generation_config.json").write_text(json.dumps(json.loads(original) | settings))
        theirs = their_texts(folder, "clm")
        assert our_texts(trainhost, config, "clm") == theirs, settings
        assert theirs not in seen, settings
        seen.append(theirs)


def test_flags_and_the_config_set_transformers_penalties_and_go_into_the_export(trainhost):
    folder = save_random(trainhost, "llama")
    config = experiment(trainhost, folder, "clm")
    set_generation(folder, {"max_new_tokens": 14, "no_repeat_ngram_size": 1})
    seen = [their_texts(folder, "clm")]
    for flags, options in [
        (["--no-repeat-ngram-size", 0], {"no_repeat_ngram_size": 0}),
        (
            ["--no-repeat-ngram-size", 3, "--repetition-penalty", 1.1],
            {"no_repeat_ngram_size": 3, "repetition_penalty": 1.1},
        ),
        (["--beam", 3, "--early-stopping"], {"num_beams": 3, "early_stopping": True}),
    ]:
        theirs = their_texts(folder, "clm", **options)
        assert our_texts(trainhost, config, "clm", *flags) == theirs and theirs not in seen
        seen.append(theirs)

    own = {"no_repeat_ngram_size": 3, "repetition_penalty": 1.1}
    run = trainhost.train(config, {"generate": own, "train.steps": 0})
    trainhost("export", run, "out")
    assert our_texts(trainhost, run, "clm") == their_texts(trainhost.path / "out", "clm") == seen[2]


@pytest.mark.parametrize("flags", [["--temperature", 2, "--top-k", 9], ["--beam", 3]])
def test_the_log_probabilities_are_transformers(trainhost, flags):
    folder = save_random(trainhost, "llama", torch.bfloat16)
    flags = *flags, "--jsonl", "--logprobs", "--max-tokens", 9, "--prompt", TEXTS[0]
    found = json.loads(trainhost("generate", folder, *flags).stdout)
    prompt = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS[0]).input_ids
    logits = pretrained.load("clm", folder)(torch.tensor([prompt + found["tokens"]])).logits
    expected = logits[0, len(prompt) - 1 :].log_softmax(1)[range(9), found["tokens"]]
    assert found["logprobs"] == pytest.approx(expected.tolist(), abs=1e-4)


def test_the_older_place_and_refusals(trainhost):
    folder = save_random(trainhost, "gpt2")
    config = experiment(trainhost, folder, "clm")
    (folder / "generation_config.json").unlink()
    set_generation(folder, {"no_repeat_ngram_size": 1, "max_length": 40}, "config.json")
    assert our_texts(trainhost, config, "clm") == their_texts(folder, "clm")
    for key, value in {"stop_strings": ["."], "num_beam_groups": 2, "min_length": "9"}.items():
        (folder / "generation_config.json").write_text(json.dumps({key: value}))
        assert key in trainhost.refuses(config)


def test_marian_s_settings_hold_in_generate_evaluation_and_the_export(trainhost):
    folder = save_random(trainhost, "marian")
    config = experiment(trainhost, folder, "translation")
    greedy = their_ids(folder, "translation", max_length=12)
    opus = {"num_beams": 4, "max_length": 12, "renormalize_logits": True}
    opus |= {"bad_words_ids": [[greedy[0][0]]], "eos_token_id": [0, greedy[1][-1]]}
    for more in [{"early_stopping": True, "forced_bos_token_id": 9}, {"early_stopping": False}]:
        set_generation(folder, opus | {"forced_bos_token_id": None} | more)
        assert our_texts(trainhost, config, "translation") == their_texts(folder, "translation")
    assert our_texts(trainhost, config, "translation", "--beam", 1, "--max-tokens", 5) == (
        their_texts(folder, "translation", num_beams=1, max_length=6)
    )

    run = trainhost.train(config, {"task.translation.eval.metrics": ["bleu"]})
    trainhost("export", run, "out")
    theirs = their_texts(trainhost.path / "out", "translation")
    assert our_texts(trainhost, run, "translation") == theirs
    hypotheses = max(run.path.rglob("valid.translation.txt"))
    assert hypotheses.read_text().splitlines() == theirs


def test_a_chat_model_stays_greedy_and_keeps_its_ids_in_the_export(trainhost):
    ids = {"bos_token_id": 5, "pad_token_id": 6, "eos_token_id": [0, 7]}
    folder = save_random(trainhost, "llama", **ids)
    set_generation(folder, {"do_sample": True, "temperature": 0.6, "max_new_tokens": 9})
    set_generation(folder, {"eos_token_id": [0, 7, 8]})
    run = trainhost.train(experiment(trainhost, folder, "clm"))
    assert "--temperature 0.6 --top-k 50" in trainhost("generate", run, "--prompt", "a").stderr
    trainhost("export", run, "out")
    out = trainhost.path / "out"
    assert json.loads((out / "config.json").read_text()).items() >= ids.items()
    assert json.loads((out / "generation_config.json").read_text())["eos_token_id"] == [0, 7, 8]
    assert our_texts(trainhost, run, "clm") == their_texts(out, "clm")


LONG = "the quick brown fox jumps over the lazy dog"


@pytest.mark.parametrize(
    "task, model, tokenizer, target",
    [
        ("clm", {"plugin": "gpt"}, {"plugin": "byte"}, LONG),
        ("translation", {"plugin": "gpt", "preset": "llama"}, {"plugin": "char"}, LONG),
        (
            "translation",
            {"plugin": "transformer", "preset": "marian"},
            {"plugin": "sentencepiece", "vocab_size": 290},
            LONG.replace(" over", "\n\n  over"),
        ),
    ],
)
def test_plain_generate_gives_our_text_for_a_model_from_scratch(
    trainhost, task, model, tokenizer, target
):
    source = "say <eos> a long sentence"
    row = {"text": source + target} if task == "clm" else {"en": source, "de": target}
    data = {"plugin": "jsonl" if task == "clm" else "parallel"}
    options = {"packing": "documents"} if task == "clm" else {"from": "en", "to": "de"}
    tables = {
        "data": {"one": data | {"train": trainhost.write("one.jsonl", json.dumps(row))}},
        "model": model | {"layers": 1, "heads": 2, "width": 32, "context": 96, "dropout": 0.0},
        "tokenizer": tokenizer,
        "task": {task: options | {"batch_size": 1}},
        "optimizer": {"lr": 0.01},
    }
    run = trainhost.train("[run]\nthreads = 1\n[train]\nsteps = 120", tables)
    trainhost("export", run, "out")
    out = trainhost.path / "out"
    assert our_texts(trainhost, run, task, texts=[source]) == [target]
    their_task = "clm" if model["plugin"] == "gpt" else task
    assert their_texts(out, their_task, [source]) == [target]
    if task == "clm":
        assert transformers.AutoTokenizer.from_pretrained(out)("a").input_ids == [256, 97]


def test_a_special_token_s_spelling_is_refused_until_it_is_settled(trainhost):
    folder = save_random(trainhost, "gpt2")
    peer = transformers.AutoTokenizer.from_pretrained(folder)
    config = experiment(trainhost, folder, "clm")
    marked = "Water<|end|> boils"
    clean = trainhost.train(config, name="clean")
    assert "--prompt" in trainhost("generate", clean, "--prompt", marked, code=2).stderr
    assert "line 2" in trainhost("generate", clean, stdin=f"a\n{marked}\n", code=2).stderr
    assert "eval.prompt" in trainhost.refuses(config, {"task.clm.eval.prompt": marked})
    flags = "--max-tokens", 8, "--set", "tokenizer.special_tokens=parse"
    assert our_texts(trainhost, config, "clm", *flags, texts=[marked]) == (
        their_texts(folder, "clm", [marked], max_new_tokens=8)
    )

    trainhost.write("text.txt", f"Once upon\n\na time {marked}\n")
    for packing in ("documents", "windows"):
        message = trainhost.refuses(config, {"task.clm.packing": packing})
        assert all(
            each in message for each in ("text.txt:3", "<|end|>", "tokenizer.special_tokens")
        )
    for way in ("parse", "text"):
        run = trainhost.train(config, {"tokenizer.special_tokens": way}, name=way)
        expected = peer(marked, split_special_tokens=way == "text").input_ids
        assert json.loads(trainhost("tokenize", run, stdin=marked).stdout) == expected
        trainhost("export", run, way)
        exported = transformers.AutoTokenizer.from_pretrained(trainhost.path / way)
        assert exported(marked).input_ids == expected
