"""What a translator's source and target hold besides their text, in and out of transformers."""

import json

import pytest
import torch
import transformers
from huggingface import pretrained
from huggingface.pretrained import TEXTS, experiment
from huggingface.random_models import save_model

from plugins.tasks import toys

BOTH_WAYS = {"task.translation.from": ["en", "de"], "task.translation.to": ["en", "de"]}
SCRATCH = {"plugin": "transformer", "layers": 1, "width": 32}


@pytest.mark.parametrize("kind, tokenizer_class", [("t5", "T5"), ("bart", "Bart")])
def test_a_prefix_is_read_with_the_source_and_stays_out_of_the_export(
    trainhost, kind, tokenizer_class
):
    folder = save_model(trainhost, kind, tokenizer_class, {})
    config = experiment(trainhost, folder, "translation")
    run = trainhost.train(config, {"task.translation.prefix": "a {from} to {to} "})
    trainhost("export", run, "out")
    out = trainhost.path / "out"
    tokenizer = pretrained.load_tokenizer(out)
    assert tokenizer(TEXTS).input_ids == pretrained.load_tokenizer(folder)(TEXTS).input_ids
    sources = [f"a en to de {text}" for text in TEXTS]
    loss = pretrained.translation_loss(tokenizer, pretrained.load("translation", out), sources)
    assert run.last("valid/translation/loss") == pytest.approx(loss, abs=1e-4)


@pytest.mark.parametrize("tokenizer_class, german", [("M2M100", "de"), ("Nllb", "deu_Latn")])
def test_the_export_translates_in_the_task_s_direction(trainhost, tokenizer_class, german):
    folder = save_model(trainhost, "m2m_100", tokenizer_class, {})
    config = experiment(trainhost, folder, "translation")
    backwards = {"task.translation.from": "de", "task.translation.to": "en"}
    # Denoising appends <mask> to M2M100's tokens.
    denoising = {"task.denoising": {"data": "lines", "batch_size": 1, "weight": 0}}
    run = trainhost.train(config, backwards | denoising)
    trainhost("export", run, "out")
    tokenizer = transformers.AutoTokenizer.from_pretrained(trainhost.path / "out")
    model = pretrained.load("translation", trainhost.path / "out")
    assert tokenizer.src_lang == german
    assert tokenizer.convert_ids_to_tokens(model.generation_config.forced_bos_token_id) in (
        "__en__",
        "eng_Latn",
    )
    assert len(tokenizer) == model.config.vocab_size
    unknown = {"data.pairs.train.xx": "text.de", "data.pairs.valid.xx": "text.de"}
    message = trainhost.refuses(config, unknown | {"task.translation.to": "xx"})
    assert "no token for the language 'xx'" in message


def test_beams_count_the_forced_language_as_in_transformers(trainhost):
    folder = save_model(trainhost, "m2m_100", "M2M100", {})
    tokenizer, model = pretrained.load_tokenizer(folder), pretrained.load("translation", folder)
    model.generation_config.update(num_beams=3, max_length=9)
    model.generation_config.save_pretrained(folder)
    config = experiment(trainhost, folder, "translation")
    flags = "--task", "translation", "--jsonl"
    ours = json.loads(trainhost("generate", config, *flags, stdin=TEXTS[0]).stdout)
    theirs = model.generate(
        **tokenizer(TEXTS[0], return_tensors="pt"),
        forced_bos_token_id=tokenizer.get_lang_id("de"),
        return_dict_in_generate=True,
        output_scores=True,
    )
    assert ours["score"] == pytest.approx(theirs.sequences_scores.item(), abs=1e-4)


@pytest.mark.parametrize("tokenizer", [{"plugin": "sentencepiece", "vocab_size": 300}, {}])
def test_a_translator_into_several_languages_goes_out_as_m2m100(trainhost, tokenizer):
    model = SCRATCH | {"preset": "m2m100"}
    optimizer = {"plugin": "adamw", "lr": 0.01}
    tables = {"model": model, "tokenizer": tokenizer, "optimizer": optimizer}
    config = experiment(trainhost, "", "translation", **tables)
    run = trainhost.train(config, BOTH_WAYS | {"train.steps": 30, "train.precision": "fp32"})
    assert "forced_bos_token_id=" in trainhost("export", run, "out").stderr
    out = trainhost.path / "out"
    theirs, exported = pretrained.load_tokenizer(out), pretrained.load("translation", out)
    assert exported.config.model_type == "m2m_100"
    for source, target in (("en", "de"), ("de", "en")):
        flags = "--task", "translation", "--from", source, "--to", target, "--max-tokens", 8
        ours = trainhost("generate", run, *flags, "--jsonl", stdin=toys.lines(TEXTS)).stdout
        with torch.no_grad():
            found = exported.generate(
                **theirs(TEXTS, padding=True, return_tensors="pt"),
                forced_bos_token_id=theirs.convert_tokens_to_ids(f"<lang:{target}>"),
                max_new_tokens=9,
            )
        texts = [json.loads(line)["text"] for line in ours.splitlines()]
        assert all(texts) and texts == theirs.batch_decode(found, skip_special_tokens=True)
    pretrained.assert_same_logits(trainhost, run, "translation", theirs, exported)


def test_other_translators_into_several_languages_are_refused(trainhost):
    config = experiment(trainhost, "", "translation", model=SCRATCH)
    run = trainhost.train(config, BOTH_WAYS)
    assert 'preset = "m2m100"' in trainhost("export", run, "out", code=2).stderr
    changes = BOTH_WAYS | {"model.preset": "m2m100", "tokenizer.plugin": "char"}
    run = trainhost.train(config, changes, name="char")
    assert "id 0 for padding" in trainhost("export", run, "out", code=2).stderr
