"""Each family's sequence and token classifiers, in from transformers and out to it."""

import json
import re
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers
from harness import settings
from huggingface import pretrained
from huggingface.pretrained import TEXTS
from transformers import AutoModelForSequenceClassification as SequenceClassifier
from transformers import AutoModelForTokenClassification as TokenClassifier

from plugins.tasks import toys

CONTEXT = 40
SHAPE = {"num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 32}
SHAPE |= {"intermediate_size": 48, "max_position_embeddings": CONTEXT}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
# Each family's settings, beyond or in place of those.
FAMILIES = {
    "bert": {},
    "roberta": {"max_position_embeddings": CONTEXT + 2, "type_vocab_size": 1},
    "gpt2": {},
    "gpt_neox": {},
    "llama": {},
    "xlm-roberta": {"max_position_embeddings": CONTEXT + 2, "type_vocab_size": 1},
    "distilbert": {"hidden_dim": 48},
    "mistral": GROUPED,
    "qwen2": GROUPED,
    "qwen3": GROUPED,
    "gemma2": GROUPED,
    "gemma3_text": GROUPED,
    "phi3": {"original_max_position_embeddings": CONTEXT},
    "bart": {"decoder_layers": 1, "decoder_attention_heads": 4}
    | dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), 48),
    "t5": {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 1}
    | {"n_positions": CONTEXT, "decoder_start_token_id": 1},
}
WITH_TAGGERS = [family for family in FAMILIES if family not in ("bart", "gemma3_text")]
NAMES = ["neutral", "bad", "good"]
LONG = " ".join(TEXTS * 2)
SINGLES = [[text] for text in [*TEXTS, LONG]]
PAIRS = [[TEXTS[0], "Water boils"], ["a robot", LONG], [LONG, LONG], [LONG, TEXTS[1] + LONG]]


def tokenizer_for(family):
    if family in ("bert", "distilbert"):
        # The WordPiece trainer would give another vocabulary each time.
        text = " ".join(TEXTS).lower()
        letters, words = sorted(set(text) - set(" \n")), sorted(set(re.findall("[a-z]{2,}", text)))
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *words[::2]]
        pieces += [f"##{letter}" for letter in letters]
        vocabulary = {piece: index for index, piece in enumerate(pieces)}
        return transformers.BertTokenizer(vocab=vocabulary, model_max_length=CONTEXT)
    made = tokenizers.ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    made.train_from_iterator(TEXTS, 330, 1, show_progress=False, special_tokens=specials)
    if family in ("roberta", "xlm-roberta", "bart"):
        merges = [tuple(pair) for pair in json.loads(made.to_str())["model"]["merges"]]
        return transformers.RobertaTokenizer(made.get_vocab(), merges, model_max_length=CONTEXT)
    # With "llama", a text ends in the token that also pads it.
    if single := {"llama": "<s> $A </s>", "t5": "$A </s>"}.get(family):
        made.post_processor = tokenizers.processors.TemplateProcessing(
            single, f"{single} {single.replace('A', 'B')}", [("<s>", 0), ("</s>", 2)]
        )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=made._tokenizer,
        eos_token="</s>",
        pad_token="<pad>" if family == "t5" else "</s>",
        model_max_length=CONTEXT,
    )


def save_random(trainhost, family, auto_class, names, **options):
    tokenizer = tokenizer_for(family)
    ids = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": 2, "bos_token_id": 0}
    options = SHAPE | FAMILIES[family] | ids | options | {"id2label": dict(enumerate(names))}
    torch.manual_seed(1)
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **options)
    model = auto_class.from_config(config)
    for value in model.parameters():  # Biases of 0 and gains of 1 would hide mistakes.
        value.data += 0.15 * torch.randn_like(value)
    folder = trainhost.path / "random"
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def load(auto_class, source):
    """It fails if an export has a weight missing or left over."""
    model, report = auto_class.from_pretrained(source, output_loading_info=True)
    assert not isinstance(source, Path) or not any(report.values()), report
    return model.eval(), transformers.AutoTokenizer.from_pretrained(source)


def classifier_config(trainhost, init, inputs, labels):
    columns = ["first", "second"][: len(inputs[0])] + ["label"]
    rows = ([*texts, label] for texts, label in zip(inputs, labels, strict=True))
    trainhost.write("rows.json", json.dumps([dict(zip(columns, row, strict=True)) for row in rows]))
    return trainhost.write(
        "exp.toml",
        f"""
        run.threads = 1
        data.rows = {{train = "rows.json", valid = "rows.json", columns = {columns}}}
        model.init = "{init}"
        task.classification.batch_size = {len(inputs)}
        optimizer = {{plugin = "sgd", lr = 0.1}}
        train = {{steps = 2, clip_norm = 0}}
        """,
    )


def encode(tokenizer, inputs):
    texts = map(list, zip(*inputs, strict=True))
    return tokenizer(*texts, truncation=True, padding=True, return_tensors="pt")


def assert_pipeline_agrees(trainhost, ours, theirs, inputs):
    model, tokenizer = load(SequenceClassifier, theirs)
    pipeline = transformers.pipeline("text-classification", model, tokenizer=tokenizer)
    texts = [dict(zip(("text", "text_pair"), each, strict=False)) for each in inputs]
    expected = pipeline(texts, truncation=True, batch_size=len(texts))
    flags = "--truncate", *settings({})
    found = toys.predict(trainhost, ours, "classification", map("\t".join, inputs), *flags)
    assert found == [pytest.approx(each, abs=1e-4) for each in expected]
    return model, tokenizer


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sequence_classifier_comes_in_and_goes_out(trainhost, family):
    folder = save_random(trainhost, family, SequenceClassifier, NAMES)
    config = classifier_config(trainhost, folder, PAIRS, ["good", "bad", "bad", "good"])
    model, tokenizer = assert_pipeline_agrees(trainhost, config, folder, PAIRS)
    run = trainhost.train(config)
    assert "cut: longer than `length`" in run.stderr
    losses = run.series("valid/classification/loss")
    expected = model(**encode(tokenizer, PAIRS), labels=torch.tensor([2, 1, 1, 2])).loss.item()
    assert losses[0] == pytest.approx(expected, abs=1e-4) and abs(losses[2] - expected) > 1e-2
    trainhost("export", run, "out")
    assert_pipeline_agrees(trainhost, run, trainhost.path / "out", PAIRS)


@pytest.mark.parametrize(
    "names, problem, labels, targets",
    [
        (NAMES, "single_label_classification", [0, 2, 1, 2], [0, 2, 1, 2]),
        (NAMES, "single_label_classification", ["Bad", "GOOD", "good", "bad"], [1, 2, 2, 1]),
        (["LABEL_0"], "regression", [1, 0, 3, 1], [1.0, 0.0, 3.0, 1.0]),
        (
            NAMES,
            "multi_label_classification",
            [["good", "neutral"], [], ["bad"], NAMES],
            [[1.0, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 1]],
        ),
    ],
)
def test_each_problem_has_the_gradients_of_transformers(trainhost, names, problem, labels, targets):
    still = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    folder = save_random(trainhost, "bert", SequenceClassifier, names, **still)
    config = classifier_config(trainhost, folder, SINGLES, labels)
    run = trainhost.train(config, {"train.steps": 1, "schedule.kind": "constant"})
    model, tokenizer = load(SequenceClassifier, folder)
    loss = model(**encode(tokenizer, SINGLES), labels=torch.tensor(targets)).loss
    assert run.last("train/loss") == pytest.approx(loss.item(), rel=1e-4)
    loss.backward()
    trainhost("export", run, "out")
    trained, _ = load(SequenceClassifier, trainhost.path / "out")
    assert trained.config.problem_type == model.config.problem_type == problem
    assert trained.config.id2label == model.config.id2label
    for after, before in zip(trained.parameters(), model.parameters(), strict=True):
        torch.testing.assert_close(after, before - 0.1 * before.grad, rtol=0, atol=1e-4)


def test_other_labels_get_a_new_output_layer_and_the_export_cuts_texts_alike(trainhost):
    folder = save_random(trainhost, "bert", SequenceClassifier, NAMES)
    config = classifier_config(trainhost, folder, SINGLES, [0, 1, 1, 0])
    run = trainhost.train(config, {"task.classification.length": 9, "model.lora_rank": 2})
    assert "one of 2 labels: 0, 1" in run.stderr
    assert "task.classification.dense.weight from" in run.stderr
    trainhost("export", run, "out")
    assert_pipeline_agrees(trainhost, run, trainhost.path / "out", SINGLES)


@pytest.mark.parametrize("model", [{"plugin": "gpt"}, {"plugin": "bert", "preset": "bert"}])
def test_a_classifier_from_scratch_is_exported_with_a_tokenizer_that_pads(trainhost, model):
    config = classifier_config(trainhost, "", PAIRS, ["a", "b", "b", "a"])
    model = model | {"layers": 1, "heads": 2, "width": 16, "context": CONTEXT, "init_std": 0.3}
    run = trainhost.train(
        config.read_text().replace('model.init = ""', f"model = {toys.toml_value(model)}")
    )
    trainhost("export", run, "out")
    assert_pipeline_agrees(trainhost, run, trainhost.path / "out", PAIRS)


def tags_by_pipeline(source, line):
    """The tag of each word's first token."""
    model, tokenizer = load(TokenClassifier, source)
    pipeline = transformers.pipeline("token-classification", model, tokenizer=tokenizer)
    tokens = pipeline(line, ignore_labels=[])
    starts = [at for at in range(len(line)) if at == 0 or line[at - 1] == " "]
    words = (next(each for each in tokens if each["end"] > start) for start in starts)
    return " ".join(each["entity"] for each in words)


@pytest.mark.parametrize("family", WITH_TAGGERS)
def test_a_token_classifier_comes_in_and_goes_out(trainhost, family):
    folder = save_random(trainhost, family, TokenClassifier, ["O", "B-b", "B-a"])
    trainhost.write("words.conll", "the B-a\nriver O\n")
    config = f"""
        run.threads = 1
        data.words.train = "words.conll"
        model.init = "{folder}"
        task.token_classification.batch_size = 1
        train.steps = 0
        """
    run = trainhost.train(config)
    trainhost("export", run, "out")
    before, after = (load(TokenClassifier, each)[0] for each in (folder, trainhost.path / "out"))
    assert after.config.id2label == before.config.id2label
    torch.testing.assert_close(after.state_dict(), before.state_dict())
    line = "capital of France is a little robot and the river"
    [found] = toys.predict(trainhost, run, "token_classification", [line], *settings({}))
    assert found["tags"] == tags_by_pipeline(trainhost.path / "out", line)


def test_a_published_cross_encoder_gives_its_scores(trainhost):
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    config = classifier_config(trainhost, pretrained.from_hub(trainhost, name), PAIRS, [1, 0, 0, 1])
    model, tokenizer = load(SequenceClassifier, name)
    expected = model(**encode(tokenizer, PAIRS)).logits.flatten().tolist()
    flags = "--truncate", *settings({})
    found = toys.predict(trainhost, config, "classification", map("\t".join, PAIRS), *flags)
    assert [each["score"] for each in found] == pytest.approx(expected, abs=1e-3)
