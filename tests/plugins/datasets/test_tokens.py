import tempfile

import numpy as np
import pytest
from plugins.datasets.inspector import CLM, INSPECTOR, dataset, texts


def token_file(trainhost, name, ids, dtype="uint16"):
    return trainhost.write(name, np.array(ids, dtype).tobytes())


@pytest.mark.parametrize(("dtype", "top"), [("uint16", 65535), ("uint32", 70000), ("int32", 70000)])
def test_documents_lie_between_end_tokens(trainhost, dtype, top):
    long = [top, 1] * 40000
    path = token_file(trainhost, "train.bin", [3, top, 0, *long, 0, 5], dtype)
    changes = dataset("tokens", path, dtype=dtype, vocab_size=top + 1, eos_id=0)
    assert texts(trainhost, changes) == [[3, top], long, [5]]


def test_windows_need_no_end_token_and_leave_out_padding(trainhost):
    ids = list(range(1, 100))
    clean = token_file(trainhost, "clean.bin", ids)
    padded = token_file(trainhost, "padded.bin", ids + [0] * 70000)
    expected = trainhost.train(CLM, dataset("tokens", clean, valid=clean, vocab_size=100))
    changes = dataset("tokens", padded, valid=padded, vocab_size=100, pad_id=0)
    run = trainhost.train(CLM, changes, name="padded")
    assert run.last("valid/clm/tokens") == len(ids) - 1
    assert run.last("valid/clm/loss") == expected.last("valid/clm/loss")
    assert "left out 70000 tokens of padding" in run.stderr


@pytest.fixture
def sparse_file():
    """In memory, where reading a hole fills no page cache."""
    with tempfile.NamedTemporaryFile(dir="/dev/shm", buffering=0) as file:
        yield file


def test_ids_beyond_4_gib_are_read_in_place(trainhost, sparse_file):
    """The validation split is the end of the file, and scores as a copy of that end does."""
    size, held_out = 2**30 + 2**20, 2**7
    tail = token_file(trainhost, "tail.bin", range(70000 - held_out + 1, 70001), "uint32")
    sparse_file.seek(4 * (size - held_out))
    sparse_file.write(tail.read_bytes())
    changes = dataset("tokens", sparse_file.name, dtype="uint32", vocab_size=70001, eos_id=0)
    changes["train.steps"] = 0
    cut = trainhost.train(CLM, changes | {"data.corpus.valid": (held_out - 0.5) / size})
    copy = trainhost.train(CLM, changes | dataset("tokens", tail, valid=tail), name="copy")
    assert cut.last("valid/clm/tokens") == held_out - 1
    assert cut.last("valid/clm/loss") == copy.last("valid/clm/loss")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"\1\0\2", {"eos_id": 0}, "3 bytes are not a whole number of uint16 tokens"),
        (b"\1\0\2\0", {}, "eos_id"),
        (b"\1\0\2\0", {"eos_id": 10}, "must be below vocab_size, 10"),
        (b"\1\0\x39\x30", {"eos_id": 0}, "12345"),
        (b"\xff" * 4, {"eos_id": 0, "dtype": "uint32"}, "token 0 is not an id"),
    ],
    ids=["size", "no end token", "end token", "beyond the vocabulary", "beyond 31 bits"],
)
def test_a_bad_file_or_option_is_refused(trainhost, content, options, cause):
    path = trainhost.write("train.bin", content)
    assert cause in trainhost.refuses(INSPECTOR, dataset("tokens", path, vocab_size=10, **options))
