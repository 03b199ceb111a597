"""Standard input is read as a dataset's file is."""

import json

import pytest
from tiny import CONFIG, write_corpus


def tokenize(trainhost, stdin, code=0):
    write_corpus(trainhost)
    return trainhost("tokenize", trainhost.write("exp.toml", CONFIG), stdin=stdin, code=code)


@pytest.mark.parametrize(
    "saved", ["é\r\n\r\n😀".encode("utf-16"), "\ufeffé\r\r😀\r".encode()], ids=["Windows", "Mac"]
)
def test_lines_are_the_same_however_they_were_saved(trainhost, saved):
    found = [json.loads(line) for line in tokenize(trainhost, saved).stdout.splitlines()]
    assert found == [list(line.encode()) for line in ("é", "", "😀")]


def test_a_line_that_cannot_be_read_is_named(trainhost):
    assert "stdin:2: invalid UTF-8 at byte 4" in tokenize(trainhost, b"a\ncaf\xe9\n", 2).stderr
    huge = b"a" * ((64 << 20) + 1)
    assert "stdin:1: the line is longer than the limit" in tokenize(trainhost, huge, 2).stderr
