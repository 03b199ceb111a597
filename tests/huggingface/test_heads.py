"""A tagger's head, out to transformers and back."""

import json

import torch
import transformers
from safetensors.numpy import load_file

TAGGER = """
run.threads = 1
data.words = {train = "words.conll", valid = "words.conll"}
model = {plugin = "bert", preset = "bert", layers = 1, heads = 2, width = 16}
task.token_classification.batch_size = 2
optimizer.lr = 0.03
train.steps = 30
"""


def test_a_tagger_is_exported_with_its_head_and_starts_another_run(trainhost):
    trainhost.write("words.conll", "x B-a\ny O\n\nz B-b\nx B-a\n")
    run = trainhost.train(TAGGER)
    trainhost("export", run, "out")
    out = trainhost.path / "out"
    model = transformers.AutoModelForTokenClassification.from_pretrained(out)
    with torch.no_grad():
        logits = model(**transformers.AutoTokenizer.from_pretrained(out)("z", return_tensors="pt"))
    assert model.config.id2label[logits.logits[0, 0].argmax().item()] == "B-b"
    assert model.config.architectures == ["BertForTokenClassification"]

    # Other data, whose tags are a part of the model's and one more.
    trainhost.write("words.conll", "y O\nz B-b\nw B-c\n")
    again = TAGGER.replace(TAGGER.splitlines()[3], 'model.init = "out"')
    started = trainhost.train(again, {"train.steps": 0}, name="again").weights()
    head = "task.token_classification.head.weight"
    assert (started[head][[0, 2]] == run.weights()[head][[1, 2]]).all()


def test_heads_that_transformers_has_no_place_for_are_exported_beside_the_model(trainhost):
    trainhost.write("words.conll", "x B-a\ny O\n")
    run = trainhost.train(TAGGER, {"task.more.plugin": "token_classification", "train.steps": 1})
    trainhost("export", run, "out")
    config = json.loads((trainhost.path / "out/config.json").read_text())
    assert config["architectures"] == ["BertForMaskedLM"]
    heads = load_file(trainhost.path / "out/task_parameters.safetensors")
    assert heads.keys() == {name for name in run.weights() if name.startswith("task.")}
    assert (heads["task.more.head.weight"] == run.weights()["task.more.head.weight"]).all()
