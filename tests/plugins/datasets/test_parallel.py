import csv
import gzip
import io
import json

import pytest
from plugins.datasets.inspector import EN_DE, INSPECTOR, dataset, records

ENGLISH = ['"One\rline', "two\u2028lines", "three\u0085lines"]
GERMAN = ["eins", "zwei", "drei"]
PAIRS = [{"source": en, "target": de} for en, de in zip(ENGLISH, GERMAN, strict=True)]


def lines(template):
    pairs = zip(ENGLISH, GERMAN, strict=True)
    return "".join(template(en, de) + "\n" for en, de in pairs)


def parallel(trainhost, files, **options):
    """`files` is a table of contents by language, or one file's name and content."""
    if isinstance(files, dict):
        train = {name: trainhost.write(f"train.{name}", text) for name, text in files.items()}
    else:
        train = trainhost.write(*files)
    return dataset("parallel", train, **options) | EN_DE


def test_aligned_files_stay_aligned_however_they_were_saved(trainhost):
    files = {"en": "\ufeff" + "\r\n".join(ENGLISH), "de": lines(lambda _, de: de).encode("utf-16")}
    assert records(trainhost, parallel(trainhost, files)) == PAIRS


def test_lists_of_files_are_aligned_in_order(trainhost):
    for language, sentences in {"en": ENGLISH, "de": GERMAN}.items():
        for number, sentence in enumerate(sentences):
            trainhost.write(f"part{number}.{language}", sentence + "\n")
        trainhost.write(f"part3.{language}", "")
    train = {"en": "part*.en", "de": ["part0.de", "part1.de", "part[2-9].de"]}
    assert records(trainhost, dataset("parallel", train) | EN_DE) == PAIRS
    train["de"].pop()
    message = trainhost.refuses(INSPECTOR, dataset("parallel", train) | EN_DE)
    assert "'de' has 2 and 'en' has 4" in message


TABLES = {
    "columns": ("a.tsv", lines("{}\t0.9\t{}".format), {"columns": ["en", "", "de"]}),
    "header": ("a.txt", "de\ten\n" + lines("{1}\t{0}".format), {"header": True, "format": "tsv"}),
    "picked": (
        "A.TSV.GZ",
        gzip.compress(("de\turl\ten\n" + lines("{1}\t-\t{0}".format)).encode()),
        {"header": True, "columns": ["en", "de"]},
    ),
    "renamed": (
        "a.tsv",
        "English\tIts translation\n" + lines("{}\t{}".format),
        {"header": True, "columns": ["en", "de"]},
    ),
    "capitals": ("a.tsv", "DE\tEN\n" + lines("{1}\t{0}".format), {"header": True}),
    "unannounced": ("a.tsv", "DE\tEN\n" + lines("{1}\t{0}".format), {"columns": ["en", "de"]}),
    "by name": (
        "a.tsv",
        "German\teng\n" + lines("{1}\t{0}".format),
        {"header": True, "columns": ["en", "de"]},
    ),
    "flat": ("a.jsonl", lines(lambda en, de: json.dumps({"en": en, "de": de, "score": 1})), {}),
    "nested": (
        "a.jsonl",
        lines(lambda en, de: json.dumps({"url": "-", "translation": {"de": de, "en": en}})),
        {},
    ),
}


@pytest.mark.parametrize(("name", "content", "options"), TABLES.values(), ids=TABLES)
def test_tables(trainhost, name, content, options):
    assert records(trainhost, parallel(trainhost, (name, content), **options)) == PAIRS


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_spreadsheets_quotes_are_not_taken_for_text(trainhost, quoting):
    rows = [['say "hi"', '"'], ["a\tb", 'c\n\n"d"\n'], ["", "plain"]]
    table = io.StringIO()
    csv.writer(table, "excel-tab", quoting=quoting).writerows([["en", "de"], *rows])
    changes = parallel(trainhost, ("a.tsv", table.getvalue()), header=True)
    for stated in ({}, {"data.corpus.quoted": True}):
        found = records(trainhost, changes | stated)
        assert [[record["source"], record["target"]] for record in found] == rows


def test_spans_and_ids(trainhost):
    expected = {"id": "7", "source": "a | b", "target": "c"}
    expected |= {"source.spans": [0, 2, 1], "source.words": "a | b"}
    files = {"en": "7 | a | b", "de": "7 | c", "en.spans": "7 | 0 2 1"}
    assert records(trainhost, parallel(trainhost, files, ids=True)) == [expected]
    line = json.dumps({"id": 7, "en": "a | b", "de": "c", "en.spans": [0, 2, 1]})
    assert records(trainhost, parallel(trainhost, ("a.jsonl", line))) == [expected]


def test_training_counts_what_it_drops_and_evaluation_drops_nothing(trainhost):
    table = f"one\teins\n\tzwei\nthree\t{'drei ' * 9}\nfour\tvi\ter\nfive\tfünf\n"
    changes = parallel(trainhost, ("a.tsv", table), columns=["en", "de"], max_length=20)
    run = trainhost.train(INSPECTOR, changes | {"data.corpus.valid": "a.tsv"})
    for reason in ("blank", "max_length", "wrong number of fields"):
        assert reason in run.stderr
    assert run.last("valid/inspector/examples") == 4


def test_six_lines_against_five(trainhost):
    message = trainhost.refuses(INSPECTOR, parallel(trainhost, {"en": "a\n" * 6, "de": "b\n" * 5}))
    assert "train.en has 6 lines" in message
    assert "train.de has 5 lines" in message


FAULTS = [
    ({"en": "A | a", "de": "B | b"}, {"ids": True}, "train.en:1: the id is 'A', but 'B'"),
    ({"en": "a b", "de": "c", "en.spans": "1"}, {}, "en.spans:1: 1 span labels for the 2 words"),
    ({"en": "a", "de": "c", "en.spans": "1.5"}, {}, "en.spans:1: the span label '1.5'"),
    (("a.txt", "a\tb"), {}, "a.txt ends in none of .jsonl"),
    (("a.tsv", "A.\tB.\nc\td"), {}, "`columns` names the languages"),
    (("a.tsv", "en,de\na,b"), {"header": True}, "a.tsv:1: the header must name two columns"),
    (("a.tsv", 'en\tde\n"a\tb\nc'), {"header": True, "quoted": True}, "line 2 is not closed"),
    (("a.tsv", "a,b"), {"columns": ["en", "de"]}, "a.tsv:1: 1 tab-separated fields"),
    (("a.tsv", "de\tfr\na\tb"), {"columns": ["en", "de"], "header": True}, "no column 'en'"),
    (("a.jsonl", '{"en": "a", "de": "b"}\n{"en": "c"}'), {}, "a.jsonl:2: no field 'de'"),
]


@pytest.mark.parametrize(("files", "options", "cause"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_is_named(trainhost, files, options, cause):
    assert cause in trainhost.refuses(INSPECTOR, parallel(trainhost, files, **options))
