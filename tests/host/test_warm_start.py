import json

import numpy as np
import pytest
from harness import ROOT, settings
from safetensors.numpy import save_file
from tiny import CONFIG, assert_bit_equal, compile_plugin, sentences

FROM_FIRST = """
data.lines = {plugin = "text", train = "train.txt", valid = "valid.txt"}
model.init = "runs/first"
task.clm = {batch_size = 4}
train.steps = 0
"""

TWO_LANGUAGES = """
[data.lines]
plugin = "text"
train = {LOWER = "train.txt", UPPER = "upper.txt"}
valid = {LOWER = "valid.txt", UPPER = "upper.txt"}

[task.clm]
batch_size = 4

[train]
steps = 20
"""
SHAPE = {"layers": 1, "heads": 2, "width": 16, "context": 64, "language_embeddings": True}


def named(lower, upper):
    return TWO_LANGUAGES.replace("LOWER", lower).replace("UPPER", upper)


def score(trainhost, config, changes, code=0):
    return trainhost("eval", trainhost.write("exp.toml", config), *settings(changes), code=code)


def test_init_supplies_the_shape_the_tokenizer_and_the_weights(trainhost):
    first = trainhost.train(CONFIG, {"tokenizer.plugin": "char"}, name="first")
    second = trainhost.train(FROM_FIRST)
    assert_bit_equal(second.weights(), first.weights())
    assert f"loaded: {len(first.weights())} tensors" in second.stderr
    scores = json.loads(score(trainhost, FROM_FIRST, {}).stdout)
    assert scores["valid/clm/loss"] == first.last("valid/clm/loss")
    assert "this model needs" in trainhost.refuses(FROM_FIRST, {"model.width": 32})


def test_a_bare_safetensors_file_supplies_only_the_weights(trainhost):
    first = trainhost.train(CONFIG, name="first")
    save_file(first.weights(), trainhost.path / "bare.safetensors")
    bare = {"model.init": "bare.safetensors", "tokenizer.plugin": "byte"}
    second = trainhost.train(CONFIG, bare | {"train.steps": 0})
    assert_bit_equal(second.weights(), first.weights())

    def generated(*source):
        return trainhost("generate", *source, "--prompt", "the").stdout

    assert generated("run.toml", *settings(bare)) == generated(first)
    for changes, message in [
        ({"model.init": "bare.safetensors"}, "has no tokenizer. Add a [tokenizer] table"),
        (bare | {"tokenizer": {"plugin": "sentencepiece", "vocab_size": 280}}, "has 280 tokens"),
        (bare | {"model.width": 32}, "this model needs"),
        (bare | {"model.init": "train.txt"}, "neither a folder nor a .safetensors file"),
        (bare | {"model.init": trainhost.write("cut.safetensors", "x")}, "not a safetensors file"),
    ]:
        assert message in trainhost.refuses(CONFIG, changes)


def test_a_bare_file_must_name_its_languages_unless_it_has_a_row_for_each(trainhost):
    trainhost.write("upper.txt", sentences(40, seed=3).upper())
    model = {"model": SHAPE | {"plugin": "gpt"}, "tokenizer.plugin": "byte", "train.steps": 0}
    weights = trainhost.train(named("en", "fr"), model, name="first").weights()
    file = trainhost.path / "bare.safetensors"
    bare = model | {"model.init": file}
    french = bare | {"task.clm.langs": ["fr"]}
    save_file(weights, file)
    assert_bit_equal(trainhost.train(named("en", "fr"), bare, name="both").weights(), weights)
    assert "metadata 'languages'" in trainhost.refuses(named("en", "fr"), french)
    save_file(weights, file, {"languages": "en, fr"})
    assert "not a JSON list of texts" in trainhost.refuses(named("en", "fr"), french)
    save_file(weights, file, {"languages": '["en", "fr"]'})
    table = "decoder.languages.weight"
    assert (trainhost.train(named("en", "fr"), french).weights()[table] == weights[table][1:]).all()


def test_a_resume_never_reads_init_again(trainhost):
    first = trainhost.train(CONFIG, {"tokenizer.plugin": "char"}, name="first")
    unbroken = trainhost.train(FROM_FIRST, {"train.steps": 6}, name="unbroken")
    trainhost.train(FROM_FIRST, {"train.steps": 6}, "--stop-after", 3)
    first.path.rename(trainhost.path / "gone")
    assert_bit_equal(trainhost.train(FROM_FIRST, {"train.steps": 6}).weights(), unbroken.weights())


def test_languages_are_matched_by_name_and_a_renamed_one_must_be_mapped(trainhost):
    trainhost.write("upper.txt", sentences(40, seed=3).upper())
    changes = {"model.plugin": "transformer", "model": SHAPE}
    first = trainhost.train(named("en", "fr"), changes, name="first")
    init = {"model.init": "runs/first"}

    message = score(trainhost, named("zz", "fr"), init, code=2).stderr
    assert "has other languages: it has en, and this run has zz" in message
    # "zz" sorts after "fr", so the two also trade ids.
    mapped = score(trainhost, named("zz", "fr"), init | {"model.language_map": {"zz": "en"}})
    scores = json.loads(mapped.stdout)
    assert scores["valid/clm/zz/loss"] == first.last("valid/clm/en/loss")
    assert scores["valid/clm/fr/loss"] == first.last("valid/clm/fr/loss")

    third = {"data.lines.train.de": "train.txt"}
    added = score(trainhost, named("en", "fr"), init | third)
    assert "new languages: de" in added.stderr
    assert json.loads(added.stdout)["valid/clm/en/loss"] == first.last("valid/clm/en/loss")


def test_tokens_are_matched_by_spelling_and_another_vocabulary_must_be_mapped(trainhost):
    def rows(run):
        spellings = json.loads((run.checkpoint() / "vocabulary.json").read_text())
        table = next(w for w in run.weights().values() if w.shape == (len(spellings), 16))
        return dict(zip(spellings, table, strict=True))

    char = {"tokenizer.plugin": "char"}
    before = rows(trainhost.train(CONFIG, char, name="first"))
    text = (trainhost.path / "train.txt").read_text()

    trainhost.write("train.txt", text + "!\n")
    grown = trainhost.train(FROM_FIRST, char, name="grown")
    assert "new tokens: !" in grown.stderr
    kept = trainhost.train(FROM_FIRST, char | {"tokenizer.from_init": True}, name="kept")
    assert rows(kept).keys() == before.keys()
    assert rows(trainhost.train(kept.path / "config.toml", name="again")).keys() == before.keys()
    assert all(np.array_equal(rows(grown)[token], row) for token, row in before.items())

    trainhost.write("train.txt", text.replace("q", "Q"))
    assert "has other tokens: it has q, and this run has Q" in trainhost.refuses(FROM_FIRST, char)
    mapped = trainhost.train(FROM_FIRST, char | {"model.token_map": {"Q": "q"}}, name="mapped")
    assert np.array_equal(rows(mapped)["Q"], before["q"])


def test_an_encoder_starts_both_sides_of_a_transformer(trainhost):
    masked = CONFIG.replace("[task.clm]", "[task.mlm]").replace('"gpt"', '"bert"')
    encoder = trainhost.train(masked, name="first").weights()
    run = trainhost.train(FROM_FIRST, {"model.plugin": "transformer"})
    weights = run.weights()
    layers = [name for name in encoder if name.startswith("encoder.layers.")]
    assert layers
    for name in layers:
        assert np.array_equal(weights[name], encoder[name])
        assert np.array_equal(weights[name.replace("encoder", "decoder", 1)], encoder[name])
    assert "mapped: decoder." in run.stderr and "left new: decoder." in run.stderr


@pytest.mark.parametrize("use", ["init", "frozen"])
def test_reading_someone_elses_checkpoint_loads_none_of_their_code(trainhost, use):
    source = (ROOT / "plugin_api/examples/bigram.c").read_text()
    source += (
        '__attribute__((constructor)) static void mark(void) { fclose(fopen("loaded", "w")); }'
    )
    compile_plugin(trainhost.write("theirs.c", source), trainhost.path / "theirs.so")
    trainhost.train(CONFIG, {"model.plugin": "theirs.so"}, name="first")
    (trainhost.path / "loaded").unlink()

    if use == "init":
        message = trainhost.refuses(FROM_FIRST)
    else:
        task = {"from": "en", "to": "de", "generator": "theirs"}
        changes = {"frozen.theirs.init": "runs/first", "task.back_translation": task}
        message = trainhost.refuses(CONFIG, changes)
    assert "there is no model plugin 'theirs'" in message
    assert not (trainhost.path / "loaded").exists()


def test_a_language_map_also_renames_its_token_and_its_decoder(trainhost):
    def config(german):
        files = f'{{en = "train.txt", {german} = "upper.txt"}}'
        return f"""
            data.pairs = {{plugin = "parallel", train = {files}, valid = {files}}}
            task.translation = {{from = "en", to = "{german}", batch_size = 4, eval.metrics = []}}
            train.steps = 10
            """

    trainhost.write("upper.txt", (trainhost.path / "train.txt").read_text().upper())
    model = SHAPE | {"plugin": "transformer", "separate_decoders": True}
    first = trainhost.train(config("de"), {"model": model}, name="first")
    init = {"model.init": "runs/first", "model.language_map.german": "de"}
    scores = json.loads(score(trainhost, config("german"), init).stdout)
    assert scores["valid/translation/loss"] == first.last("valid/translation/loss")


@pytest.mark.parametrize("tag, is_new", [("B-a", False), ("I-z", True)])
def test_a_taggers_head_is_loaded_only_for_the_same_tags(trainhost, tag, is_new):
    config = """
        data.words = {plugin = "conll", train = "words.conll"}
        task.token_classification = {}
        train.steps = 1
        """
    trainhost.write("words.conll", "x\tB-a\ny\tB-b\n")
    trainhost.train(config, {"model": SHAPE | {"plugin": "bert"}}, name="first")
    trainhost.write("words.conll", f"x\t{tag}\ny\tB-b\n")
    run = trainhost.train(config, {"model.init": "runs/first"})
    assert ("left new: task.token_classification.head" in run.stderr) == is_new


def test_other_special_tokens_do_not_make_another_vocabulary(trainhost):
    masked = CONFIG.replace("[task.clm]", "[task.mlm]").replace('"gpt"', '"transformer"')
    trainhost.train(masked, name="first")
    pairs = {"plugin": "parallel", "train": {"en": "train.txt", "de": "train.txt"}, "valid": 5}
    changes = {"tokenizer.plugin": "byte", "data.lines": pairs}
    changes |= {"task.clm": {"plugin": "translation", "pairs": ["en-de"], "eval": {"metrics": []}}}
    assert "new tokens: <lang:de>" in trainhost.train(FROM_FIRST, changes).stderr
