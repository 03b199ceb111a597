"""The datasets `text` and `jsonl`. line_reader_test.cpp covers the ways to save a file."""

import gzip

import pytest
import zstandard
from plugins.datasets.inspector import CLM, INSPECTOR, dataset, records, texts

POEM = "Roses are red,\n  violets are blue.\n\n \t\nFin\n"


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("line", ["Roses are red,", "  violets are blue.", "", " \t", "Fin"]),
        ("paragraph", ["Roses are red,\n  violets are blue.", "Fin"]),
        ("file", [POEM]),
    ],
)
def test_each_split_reads_every_form_of_a_file_alike(trainhost, split, expected):
    forms = {
        "clean.txt": POEM,
        "from Windows é.txt": POEM[:-1].replace("\n", "\r\n").encode("utf-16"),
        "misnamed.txt": gzip.compress(POEM.encode("utf-8-sig")),
        "poem.zst": zstandard.compress(POEM.encode()),
    }
    trainhost.env["LC_ALL"] = "C"
    files = [trainhost.write(name, content) for name, content in forms.items()]
    assert texts(trainhost, dataset("text", files, split=split)) == expected * len(forms)


def test_windows_see_the_file_as_it_is(trainhost):
    """Lines, blank ones too, give the stream that the whole file gives."""
    trainhost.write("poem.txt", POEM * 5)
    trainhost.write("ended.txt", POEM * 5 + "\n")
    lines = trainhost.train(CLM, dataset("text", "ended.txt", valid="ended.txt"), name="lines")
    whole = trainhost.train(CLM, dataset("text", "poem.txt", valid="poem.txt", split="file"))
    for name in ("valid/clm/tokens", "valid/clm/loss"):
        assert lines.last(name) == whole.last(name)


def test_ids_are_split_off(trainhost):
    trainhost.write("code.txt", "GCD | return a | b\nEMPTY |\nTWO |  indented\n")
    assert records(trainhost, dataset("text", "code.txt", ids=True)) == [
        {"id": "GCD", "text": "return a | b"},
        {"id": "EMPTY", "text": ""},
        {"id": "TWO", "text": " indented"},
    ]


def test_jsonl_follows_a_path_and_counts_what_it_skips(trainhost):
    trainhost.write(
        "chat.jsonl",
        '{"turns": [{"text": "one\\n\\ud83d\\ude00"}]}\n\n'
        '{"turns": [{"text": null}]}\n{"turns.0.text": "two"}',
    )
    changes = dataset("jsonl", "chat.jsonl", field="turns.0.text")
    assert texts(trainhost, changes) == ["one\n😀", "two"]
    messages = trainhost.train(INSPECTOR, changes).stderr
    assert "null field" in messages
    assert "blank line" in messages


@pytest.mark.parametrize(
    ("plugin", "options", "second_line", "cause"),
    [
        ("text", {}, b"caf\xe9", "invalid UTF-8 at byte 4"),
        ("text", {"ids": True}, b"return a | b", "with ids = true, a line must read `ID | text`"),
        ("jsonl", {}, b'{"body": "b", "id": 2}', "no field 'text': the row has 'body', 'id'"),
        ("jsonl", {}, b'{"text": {"en": "b"}}', "the field 'text' is not text: 'text' has 'en'"),
        ("jsonl", {}, b'{"text": "b', "the JSON is unfinished"),
        (
            "jsonl",
            {},
            b"[" * 10**5 + b"]" * 10**5,
            "the JSON nests deeper than the limit of 256 levels",
        ),
    ],
    ids=["encoding", "no id", "field", "type", "cut", "nesting"],
)
def test_a_bad_line_is_named(trainhost, plugin, options, second_line, cause):
    first_line = b"A | a\n" if plugin == "text" else b'{"text": "a"}\n'
    trainhost.write("corpus", first_line + second_line)
    assert f"corpus:2: {cause}" in trainhost.refuses(
        INSPECTOR, dataset(plugin, "corpus", **options)
    )


def test_a_corpus_with_every_row_left_out_gives_the_reasons(trainhost):
    trainhost.write("empty.jsonl", '{"text": null}\n{"text": " "}\n')
    message = trainhost.refuses(INSPECTOR, dataset("jsonl", "empty.jsonl"))
    assert "null field" in message
    assert "blank" in message
