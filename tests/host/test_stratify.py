"""Cuts that give each label its share."""

import json
from collections import Counter

import pytest
from plugins.datasets.inspector import dataset, records

from plugins.tasks import toys

SIZES = {"common": 300, "usual": 90, "rare": 20, "lone": 1}
SORTED = [label for label, size in SIZES.items() for _ in range(size)]


def training_rows(trainhost, labels, **options):
    rows = (f"{number},{label}" for number, label in enumerate(labels))
    trainhost.write("rows.csv", toys.lines(["text,label", *rows]))
    table = dataset("jsonl", "rows.csv", labelled=True, **options)
    return [int(record["text"]) for record in records(trainhost, table)]


@pytest.mark.parametrize("labels", [SORTED, ["even", "odd"] * 200], ids=["sorted", "alternating"])
def test_each_label_gives_its_share(trainhost, labels):
    kept = training_rows(trainhost, labels, stratify="label", valid=0.1, test=0.2)
    assert len(kept) == len(labels) - round(len(labels) * 0.1) - round(len(labels) * 0.2)
    counts = Counter(labels[row] for row in kept)
    for label, size in Counter(labels).items():
        assert counts[label] > 0 and counts[label] == pytest.approx(0.7 * size, abs=2)


def test_sorted_numbers_are_cut_evenly(trainhost):
    kept = training_rows(trainhost, [row / 7 for row in range(201)], stratify="label", valid=20)
    assert sorted((row - 1) // 10 for row in set(range(201)) - set(kept)) == list(range(20))


def test_without_it_the_end_is_cut(trainhost):
    assert training_rows(trainhost, SORTED, valid=11) == list(range(400))


def test_the_splits_share_no_record_and_test_does_not_depend_on_valid(trainhost):
    """Each record's label is its number, which the errors of a model that predicts 0 add up."""
    powers = [2.0**row for row in range(20)]
    trainhost.write("rows.csv", toys.lines(["text,label", *(f"a,{each}" for each in powers)]))
    tasks = {"classification": {}}
    config = toys.config("bert", {"rows": {"train": "rows.csv", "test": 4}}, tasks, 0)

    def rows_in(run, split):
        scores = json.loads(trainhost("eval", run, "--split", split).stdout)
        total = scores[f"{split}/classification/mae"] * scores[f"{split}/classification/examples"]
        return {row for row in range(20) if round(total / 2) * 2 >> row & 1}

    runs = [trainhost.train(config, {"data.rows.valid": n}, name=f"valid-{n}") for n in (3, 6)]
    test, valid = rows_in(runs[1], "test"), rows_in(runs[1], "valid")
    assert (len(test), len(valid)) == (4, 6) and not test & valid
    assert rows_in(runs[0], "test") == test
