"""The tokenizers `byte`, `char` and `ids`."""

import json

import pytest
from harness import settings
from plugins.datasets.inspector import INSPECTOR, dataset
from plugins.tokenizers.round_trip import round_trip, tokenizer


def test_byte(trainhost):
    text = bytes(range(256)) + b"<eos>"
    report = round_trip(trainhost, tokenizer(trainhost, "byte"), [text], ["<eos>"])
    assert report["opening"] == [(list(text), text)]
    assert report["specials"] == {"<eos>": 256}


def test_char_sorts_the_training_characters_and_has_a_line_break(trainhost):
    changes = tokenizer(trainhost, "char", "😀é b\ra\na")
    report = round_trip(trainhost, changes, ["\n\r abé😀", b"az\xff"], ["<unk>"])
    assert report["opening"] == [
        ([0, 1, 2, 3, 4, 5, 6], "\n\r abé😀".encode()),
        ([3, 7, 7], "a\ufffd\ufffd".encode()),
    ]
    assert report["specials"] == {"<unk>": 7}


def test_char_loads_a_file_in_its_order(trainhost):
    changes = tokenizer(trainhost, "char", file=trainhost.write("chars.json", '["z", "é", "a"]'))
    assert round_trip(trainhost, changes, ["aéz?"])["opening"][0][0] == [2, 1, 0, 3]


@pytest.mark.parametrize("content", ["abc", '["a", "a"]', '["ab"]'])
def test_char_refuses_a_bad_file(trainhost, content):
    changes = tokenizer(trainhost, "char", file=trainhost.write("chars.json", content))
    assert "chars.json must be a JSON array of different" in trainhost.refuses(INSPECTOR, changes)


def test_a_trained_tokenizer_lives_in_the_run(trainhost):
    run = trainhost.train(INSPECTOR, tokenizer(trainhost, "char", "cab"))
    (trainhost.path / "train.txt").unlink()
    assert json.loads(trainhost("tokenize", run, stdin="abc\n").stdout) == [1, 2, 3]


def test_ids_is_the_default_for_token_files(trainhost):
    changes = dataset("tokens", trainhost.write("a.bin", b"\1\0\2\0"), vocab_size=50, eos_id=7)
    report = round_trip(trainhost, changes, [" 49\t0 "], ["<eos>"])
    assert report["opening"] == [([49, 0], b"49 0")]
    assert report["continuing"] == [([49, 0], b" 49 0")]
    assert report["specials"] == {"<eos>": 7}
    config = trainhost.write("ids.toml", INSPECTOR)
    refused = trainhost("tokenize", config, *settings(changes), stdin="1 50\n", code=2)
    assert "'50' is not a token id from 0 to 49" in refused.stderr
