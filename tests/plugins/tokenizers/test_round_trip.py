"""A tokenizer must be able to give back the text that a task generates."""

import json

import pytest
from plugins.datasets.inspector import CLM, MODEL, SENTENCES, dataset, within
from plugins.tokenizers.pretrained import sentencepiece_model

PYTHON = "def f(a):\n    if a:\n        return a\n    return b"
FLAT = "def f ( a ) : NEW_LINE INDENT return a"


def fastbpe(trainhost):
    letters = set(PYTHON + FLAT) - set(" \n")
    vocab = "".join(f"{letter} 5\n{letter}@@ 5\n" for letter in sorted(letters))
    files = {"codes": trainhost.write("codes", "r e 9\n"), "vocab": trainhost.write("vocab", vocab)}
    return within("tokenizer", {"plugin": "fastbpe"} | files)


@pytest.mark.parametrize(
    "source, target, cause",
    [(FLAT, PYTHON, "loses line breaks"), (FLAT, "жук ползёт", "unknown"), (PYTHON, FLAT, None)],
)
def test_only_the_target_of_a_pair_must_come_back(trainhost, source, target, cause):
    pairs = trainhost.write("pairs.jsonl", json.dumps({"cpp": source, "python": target}))
    config = MODEL + '[task.translation]\nfrom = "cpp"\nto = "python"\nbatch_size = 1\n'
    changes = dataset("parallel", pairs) | fastbpe(trainhost) | {"model.context": 128}
    if cause is None:
        assert trainhost.train(config, changes).status == "done"
    else:
        assert cause in trainhost.refuses(config, changes)


def test_code_needs_its_indentation_but_prose_does_not(trainhost):
    model = trainhost.write("a.model", sentencepiece_model(SENTENCES + PYTHON))
    changes = within("tokenizer", {"plugin": "sentencepiece", "file": model})
    code = dataset("text", trainhost.write("code.py", PYTHON))
    assert "loses indentation" in trainhost.refuses(CLM, changes | code)
    prose = dataset("text", trainhost.write("prose.txt", f"    the lazy dogs\n{SENTENCES}"))
    assert trainhost.train(CLM, changes | prose).status == "done"
