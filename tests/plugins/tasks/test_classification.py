"""The task on tiny models from scratch. huggingface/test_classifiers.py has the pretrained ones."""

import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
import tiny
from parallel import meshes
from scipy import stats
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from plugins.tasks import toys

TEXTS = toys.sentences(300, "train")
VALID = toys.sentences(60, "valid")


def as_csv(rows, header=("text", "label")):
    written = io.StringIO()
    csv.writer(written).writerows([header, *rows])
    return written.getvalue()


def config(trainhost, label_of, steps, model="bert", task=None):
    for name, texts in {"train": TEXTS, "valid": VALID}.items():
        trainhost.write(f"{name}.csv", as_csv((text, label_of(text)) for text in texts))
    data = {"rows": {"train": "train.csv", "valid": "valid.csv"}}
    return toys.config(model, data, {"classification": task or {}}, steps)


def kind(text):
    return ["neither", "only a", "only b", "both"][("a" in text) + 2 * ("b" in text)]


def letters(text):
    return sorted(set(text) & set("abc"))


def predict(trainhost, run, texts):
    return toys.predict(trainhost, run, "classification", texts)


def scores(run, *names):
    return [run.last(f"valid/classification/{name}") for name in names]


def scikit_learns(wanted, found):
    averages = ("macro", "micro", "weighted")
    f1 = [metrics.f1_score(wanted, found, average=each, zero_division=0) for each in averages]
    return pytest.approx([metrics.accuracy_score(wanted, found), *f1])


@pytest.mark.parametrize("model", ["bert", "gpt", "transformer"])
def test_it_learns_labels_and_keeps_them_without_the_data(trainhost, model):
    run = trainhost.train(config(trainhost, kind, 150, model))
    assert run.last("valid/classification/acc") > 0.9 < run.last("train/classification/acc")
    for path in trainhost.path.glob("*.csv"):
        path.unlink()
    both, blank, neither = predict(trainhost, run, ["cabde", "", "cdef"])
    assert (both["label"], neither["label"]) == ("both", "neither") and 0.5 < both["score"] <= 1
    assert blank == {"label": None, "score": None}


def test_the_scores_are_scikit_learns_with_missing_and_unseen_labels(trainhost):
    text = config(trainhost, kind, 20)
    wanted = ["novel", "", *map(kind, VALID[2:])]
    trainhost.write("valid.csv", as_csv(zip(VALID, wanted, strict=True)))
    run = trainhost.train(text)
    assert "1 dropped: no label" in run.stderr
    assert "1 left out of the loss: a label that the training data lacks" in run.stderr
    found = [each["label"] for each in predict(trainhost, run, VALID)]
    del wanted[1], found[1]
    assert 0.1 < run.last("valid/classification/f1") < 0.8
    assert scores(run, "acc", "f1", "micro_f1", "weighted_f1") == scikit_learns(wanted, found)


def test_several_labels_are_learnt_and_scored(trainhost):
    run = trainhost.train(config(trainhost, lambda text: "|".join(letters(text)), 30))
    binarizer = MultiLabelBinarizer()
    wanted = binarizer.fit_transform(map(letters, VALID))
    found = binarizer.transform(each["labels"] for each in predict(trainhost, run, VALID))
    assert run.last("valid/classification/f1") > 0.8
    assert scores(run, "acc", "f1", "micro_f1", "weighted_f1") == scikit_learns(wanted, found)


def test_a_number_is_learnt_and_scored(trainhost):
    run = trainhost.train(config(trainhost, lambda text: text.count("a") / 2, 100))
    wanted = [text.count("a") / 2 for text in VALID]
    found = [each["score"] for each in predict(trainhost, run, VALID)]
    errors = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [each(wanted, found) for each in errors]
    expected += [each(wanted, found).statistic for each in (stats.pearsonr, stats.spearmanr)]
    found = scores(run, "rmse", "mae", "r2", "pearson", "spearman")
    assert found == pytest.approx(expected, abs=1e-4) and found[2] > 0.8


def test_pairs_are_read_from_three_fields_and_predicted_from_lines_with_a_tab(trainhost):
    text = config(trainhost, kind, 100)
    rows = [(text, text[0] in "abc", text[0]) for text in TEXTS]
    trainhost.write("pairs.csv", as_csv(rows, ("one", "gold", "two")))
    table = {"train": "pairs.csv", "valid": 20, "field": ["one", "two", "gold"]}
    run = trainhost.train(text, {"data.rows": table})
    found = predict(trainhost, run, ["adef\ta", "fdeb\tf"])
    assert [each["label"] for each in found] == ["True", "False"]
    assert "a tab between them" in trainhost("predict", run, stdin="adef\n", code=2).stderr


@pytest.mark.parametrize("ending", ["csv", "json", "parquet"])
def test_a_second_text_is_never_left_out_unasked(trainhost, ending):
    text = config(trainhost, kind, 1)
    rows = pd.DataFrame({"text": TEXTS, "text_pair": TEXTS[::-1], "label": map(kind, TEXTS)})
    how = {"orient": "records"} if ending == "json" else {"index": False}
    getattr(rows, f"to_{ending}")(trainhost.path / f"pairs.{ending}", **how)
    table = {"train": f"pairs.{ending}", "valid": 20}
    assert '"text_pair"' in trainhost.refuses(text, {"data.rows": table})
    run = trainhost.train(text, {"data.rows": table | {"columns": list(rows)}})
    assert "a tab between them" in trainhost("predict", run, stdin="adef\n", code=2).stderr


def with_labels(trainhost, labels):
    text = config(trainhost, kind, 1)
    rows = [{"text": "abc"} | ({} if label is ... else {"label": label}) for label in labels]
    trainhost.write("rows.json", json.dumps(rows))
    return text.replace("train.csv", "rows.json").replace("valid.csv", "rows.json")


@pytest.mark.parametrize(
    "labels, options, conclusion",
    [
        ([..., " spam", "ham", None, "", "spam"], {}, "one of 2 labels: ham, spam"),
        ([10, 2, "2", -1, "nan"], {}, "one of 3 labels: -1, 2, 10"),
        ([1, 0, -1], {"missing": ["-1"]}, "one of 2 labels: 0, 1"),
        ([True, False], {}, "one of 2 labels: false, true"),
        (["nan", "deu"], {}, "one of 2 labels: deu, nan"),
        (["[bug]", "Food, drink"], {}, "one of 2 labels: Food, drink, [bug]"),
        ([1, "yes"], {"labels": ["yes", "no"]}, "one of 2 labels: yes, no"),
        ([1.0, 0.0, "NaN"], {}, "one of 2 labels: 0, 1"),
        ([1.0, 0.0], {"problem": "single_label"}, "one of 2 labels: 0, 1"),
        (["a", "b", "a,b"], {"problem": "single_label"}, "one of 3 labels: a, a,b, b"),
        ([1.0, 2, "NaN"], {}, "a number"),
        ([1, 5], {"problem": "regression"}, "a number"),
        ([["b", "a"], [], "c"], {}, "any of 3 labels: a, b, c"),
        (["['b', \"it's\"]", "['a' 'b']", "[c, a]"], {}, "any of 4 labels: a, b, c, it's"),
        ([[7], [0, 1], "[1 7]"], {}, "any of 3 labels: 0, 1, 7"),
        ([[0, 1.0, 1], [0, 0, 0]], {}, "any of 3 labels: 0, 1, 2"),
        ([[0, 1], [1, 1]], {"labels": ["x", "y"]}, "any of 2 labels: x, y"),
        (["a", "b", "a; b"], {}, "any of 2 labels, separated by ';': a, b"),
        (["a b", "c"], {"separator": " "}, "any of 3 labels, separated by ' ': a, b, c"),
    ],
)
def test_the_problem_follows_from_the_labels(trainhost, labels, options, conclusion):
    changes = {f"task.classification.{key}": value for key, value in options.items()}
    run = trainhost.train(with_labels(trainhost, labels), changes)
    assert f"it predicts {conclusion}\n" in run.stderr and "lacks" not in run.stderr
    assert np.isfinite(run.last("valid/classification/loss"))


@pytest.mark.parametrize(
    "labels, options, message",
    [
        ([..., ...], {}, "no field 'label': the row has 'text'; set `field`"),
        (["a", "a"], {}, "only the label 'a'"),
        (["ham", "Spam", "spam."], {}, "'Spam' and 'spam.' differ only in case"),
        (["caf\u00e9", "cafe\u0301"], {}, "differ only in case, Unicode form"),
        (["3,5", "1,0", "5"], {}, "may be two labels or a number"),
        ([0.5, "N/A"], {}, "both the number 0.5 and 'N/A'"),
        ([1, "high"], {"problem": "regression"}, "the label 'high' is not a number"),
        ([["a", "b"], "a"], {"problem": "single_label"}, "is a list of several"),
        ([[0.2, 0.8]], {}, "has the number 0.2"),
        ([{"a": 1}], {}, "the field 'label' is not text"),
        ([1, 2], {"labels": ["x", "y"]}, "labels lacks '2', which the training data has"),
        (list(range(60)), {}, "60 records have 60 different labels"),
    ],
)
def test_unclear_labels_are_refused(trainhost, labels, options, message):
    changes = {f"task.classification.{key}": value for key, value in options.items()}
    assert message in trainhost.refuses(with_labels(trainhost, labels), changes)


def test_a_run_with_the_same_labels_passes_on_its_classifier(trainhost):
    first = trainhost.train(config(trainhost, kind, 2), name="first")
    text = config(trainhost, lambda text: kind(text.replace("b", "")), 0)
    text = re.sub(r"(?m)^(model|tokenizer) = .*", "", text)
    tiny.assert_bit_equal(
        trainhost.train(text, {"model.init": first.path}).weights(), first.weights()
    )


@pytest.mark.parametrize("label_of", [kind, letters])
def test_it_resumes_bit_for_bit_and_gives_one_result_on_meshes(trainhost, label_of):
    model = {"plugin": "bert", "preset": "bert", "layers": 2, "dropout": 0.2}
    text = config(trainhost, label_of, 4, model)
    changes = {"optimizer": {"plugin": "sgd", "lr": 0.5}, "train.log_every": 1}
    changes |= {"data.rows.valid": 0.1}
    whole = trainhost.train(text, changes, name="whole")
    trainhost.train(text, changes, "--stop-after", 2)
    tiny.assert_bit_equal(trainhost.train(text, changes).weights(), whole.weights())
    changes |= {"train.micro_batch_tokens": 30}
    chosen = [{"data": 2, "zero": 3}, {"pipeline": 2}] if label_of is kind else [{"tensor": 2}]
    for mesh in chosen:
        meshes.assert_same(meshes.train(trainhost, text, changes, mesh), whole)
