"""Rows as pandas and Arrow write them. rows_test.cpp covers the ways to save a table by hand."""

import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from plugins.datasets.inspector import CLM, EN_DE, INSPECTOR, dataset, records, texts, within

TEXTS = ['He said "no", twice', "two\nlines; one\ttab", "naïve 😀", "007"]
FRAME = pd.DataFrame({"Text": TEXTS, "score": [0.5, float("nan"), 1.0, 2.0], "category": range(4)})


def by_ending(train, **options):
    return within("data.corpus", {"train": train} | options)


def test_every_format_gives_the_same_records_with_the_plugin_of_its_ending(trainhost):
    folder = trainhost.path / "data"
    folder.mkdir()
    FRAME.to_csv(folder / "a.csv")
    FRAME.to_csv(folder / "b.CSV", sep=";", encoding="utf-8-sig", lineterminator="\r\n")
    FRAME.to_csv(folder / "c.tsv", sep="\t", index=False, encoding="utf-16")
    FRAME.to_csv(folder / "d.csv.gz", index=False, quoting=csv.QUOTE_NONNUMERIC)
    FRAME.to_json(folder / "e.json", orient="records", indent=2)
    (folder / "f.jsonl").write_text("\n".join(map(json.dumps, FRAME.to_dict("records"))))
    FRAME.to_parquet(folder / "g.parquet", row_group_size=3)
    FRAME.astype({"Text": "category"}).to_parquet(folder / "h.parquet", compression="zstd")
    FRAME[:0].to_parquet(folder / "no rows.parquet")
    FRAME[:0].to_csv(folder / "no rows.csv")
    (folder / "no bytes.parquet").touch()
    changes = by_ending("data/*", columns=["text", "label"], field=["text", "category"])
    expected = [{"text": text, "label": str(number)} for number, text in enumerate(TEXTS)]
    assert records(trainhost, changes) == expected * 8


def test_a_task_with_two_languages_reads_the_same_endings_as_pairs(trainhost):
    pairs = [{"en": "one", "de": "eins"}, {"en": "two", "de": None}]
    table = pa.table({"translation": pairs, "image": [b"\xff", b"\xfe"]})
    pq.write_table(table, trainhost.path / "a.parquet")
    trainhost.write("b.csv", "Deutsch;English\neins;one\n;two\n")
    expected = [{"source": "one", "target": "eins"}, {"source": "two", "target": ""}]
    changes = by_ending(["a.parquet", "b.csv"], columns=["en", "de"]) | EN_DE
    assert records(trainhost, changes) == expected * 2


def test_a_template_makes_columns_of_fields(trainhost):
    rows = [{"Body": "Ann has 2.", "turns": [{"q": "How many?"}], "Answer": 2.0}]
    pq.write_table(pa.Table.from_pylist(rows), trainhost.path / "a.parquet")
    trainhost.write("a.json", json.dumps(rows))
    template = {"prompt": "{Body} {turns.0.q}", "completion": " {Answer}"}
    expected = {"prompt": "Ann has 2. How many?", "completion": " 2.0"}
    assert records(trainhost, by_ending("a.*", template=template)) == [expected] * 2
    changes = by_ending("a.json", template={"en": "{Body}", "de": "{Answer}!"}) | EN_DE
    assert records(trainhost, changes) == [{"source": "Ann has 2.", "target": "2.0!"}]


def test_parquet_is_read_across_batches_and_refused_when_damaged(trainhost):
    path, numbers = trainhost.path / "a.parquet", [str(number) for number in range(700)]
    pq.write_table(pa.table({"text": numbers, "other": numbers}), path, row_group_size=300)
    assert texts(trainhost, by_ending(path)) == numbers
    message = trainhost.refuses(INSPECTOR, by_ending(path, field="body"))
    assert "a.parquet, row 1: no field 'body': the row has 'text', 'other'" in message
    path.write_bytes(path.read_bytes()[:-9])
    assert "a.parquet: cannot be read as Parquet" in trainhost.refuses(INSPECTOR, by_ending(path))


def test_arrow_is_loaded_only_for_parquet(trainhost):
    trainhost.env["LD_DEBUG"] = "files"
    config = trainhost.write("exp.toml", INSPECTOR + '[data.corpus]\ntrain = "a.*"\n')
    FRAME.to_csv(trainhost.path / "a.csv")
    assert "libarrow" not in trainhost("check", config).stderr
    FRAME.to_parquet(trainhost.path / "a.parquet")
    assert "libarrow" in trainhost("check", config).stderr


LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 123456\n"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.xyz": "a"}, "none lists its files' ending, '.xyz'"),
        ({"a.txt": "a", "a.csv": "a"}, "point to jsonl and text"),
        ({"a.txt": "a", "a.1.txt": LFS_POINTER}, "a.1.txt, which is a Git LFS pointer"),
        ({"a.txt": "", "a.1.txt": ""}, "whose files are all empty"),
    ],
    ids=["unknown", "mixed", "pointer", "empty"],
)
def test_files_that_cannot_be_read_are_named(trainhost, files, cause):
    for name, content in files.items():
        trainhost.write(name, content)
    assert cause in trainhost.refuses(INSPECTOR, by_ending("a.*"))


def test_a_column_that_no_task_reads_is_refused(trainhost):
    trainhost.write("a.csv", "prompt,input,completion,text\na,b,c,d\n")
    changes = dataset("jsonl", "a.csv", columns=["prompt", "input", "completion"])
    message = trainhost.refuses(CLM, changes | {"task.clm.packing": "completions"})
    assert "has the column 'input', but its tasks read only completion and prompt" in message
    message = trainhost.refuses(CLM, dataset("jsonl", "a.csv", columns=["text", "input"]))
    assert "has the column 'input', but its tasks read only text" in message


def test_an_unread_language_is_refused_only_if_pairs_would_be_lost(trainhost):
    trainhost.write("a.tsv", "en\tde\tRemarks\none\teins\tchecked\n\tzwei\t\n")
    assert len(records(trainhost, by_ending("a.tsv") | EN_DE)) == 2
    trainhost.write("a.tsv", "en\tde\tRemarks\none\teins\tchecked\ntwo\tzwei\t\n")
    message = trainhost.refuses(INSPECTOR, by_ending("a.tsv") | EN_DE)
    assert "'Remarks', which no task reads" in message


@pytest.mark.parametrize("header", ["text_de,text_en", "German sentence,Source (English)"])
def test_a_heading_names_its_language_among_other_words(trainhost, header):
    trainhost.write("a.csv", f"{header}\neins,one\n")
    changes = by_ending("a.csv", columns=["en", "de"]) | EN_DE
    assert records(trainhost, changes) == [{"source": "one", "target": "eins"}]


def test_padded_rows_of_ids_are_refused(trainhost):
    np.save(trainhost.path / "a.npy", np.array([[5, 6, 0, 0, 0], [7, 0, 0, 0, 0], [1, 2, 3, 4, 5]]))
    changes = by_ending("a.npy", vocab_size=8, eos_id=1)
    assert "a.npy: its rows look padded" in trainhost.refuses(INSPECTOR, changes)


def test_a_spreadsheets_conll_has_its_words_unquoted(trainhost):
    trainhost.write("a.conll", 'text\tlabel\n""""\tO\nHi\tO\n","\tO\n"\tO\n')
    assert texts(trainhost, by_ending("a.conll")) == ['" Hi , "']
