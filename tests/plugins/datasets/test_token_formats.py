"""Other trainers' token files. datatrove writes its own; the rest follow published layouts."""

import random
import struct

import numpy as np
import pytest
from harness import settings
from plugins.datasets.inspector import CLM, INSPECTOR, dataset, texts

DOCUMENTS = [[5, 6, 7], [8], list(range(1, 60)), [9, 9]]
STREAM = [token for document in DOCUMENTS for token in [*document, 0]]
TYPE_CODES = {"uint8": 1, "int16": 3, "int32": 4, "int64": 5, "uint16": 8}


def ids(dtype):
    return np.array(STREAM, dtype).tobytes()


def llmc(trainhost, dtype="uint16"):
    mark = (20240520, 1) if dtype == "uint16" else (20240801, 7)
    header = struct.pack("<3i", *mark, len(STREAM)).ljust(1024, b"\0")
    return trainhost.write("data/train.bin", header + ids(dtype))


def litgpt(trainhost, dtype="uint16"):
    header = b"LITPKDS" + struct.pack("<QBQ", 1, TYPE_CODES[dtype], len(STREAM))
    return trainhost.write("data/train_0000000000.bin", header + ids(dtype))


def megatron(trainhost, dtype="uint16"):
    """The third document is two sequences."""
    lengths, bounds = np.array([4, 2, 20, 40, 3], "<i4"), np.array([0, 1, 2, 4, 5], "<i8")
    offsets = (lengths.cumsum() - lengths).astype("<i8") * np.dtype(dtype).itemsize
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, TYPE_CODES[dtype], len(lengths), len(bounds))
    trainhost.write("data/train.idx", header + b"".join(map(bytes, (lengths, offsets, bounds))))
    return trainhost.write("data/train.bin", ids(dtype))


def npy(trainhost, dtype="uint16"):
    np.save(trainhost.path / "train.npy", np.array(STREAM, dtype).reshape(3, -1))
    return trainhost.path / "train.npy"


def datatrove(trainhost, dtype="uint16", name="train.ds", documents=DOCUMENTS, **options):
    """A loss mask keeps the odd ids."""
    from datatrove.pipeline.tokens.tokenizer import TokenizedFile

    file = TokenizedFile(
        str(trainhost.path / "data"),
        name,
        tokenizer_name_or_path="some/tokenizer",
        save_final_metadata=True,
        token_size=np.dtype(dtype).itemsize,
        **options,
    )
    for document in documents:
        file.write([*document, 0], np.array([*document, 0]) % 2)
    file.close()
    return trainhost.path / "data" / name


def tokens(path, **options):
    return dataset("tokens", path, **{"vocab_size": 100, "eos_id": 0} | options)


@pytest.mark.parametrize(
    ("write", "dtype"),
    [
        (llmc, "uint16"),
        (llmc, "uint32"),
        (litgpt, "uint8"),
        (litgpt, "int32"),
        (megatron, "uint16"),
        (megatron, "int16"),
        (megatron, "int32"),
        (datatrove, "uint16"),
        (datatrove, "uint32"),
        (npy, "uint16"),
        (npy, "int64"),
    ],
)
def test_a_format_gives_the_documents_and_windows_of_the_bare_ids(trainhost, write, dtype):
    path, bare = write(trainhost, dtype), trainhost.write("bare.bin", ids("uint16"))
    assert texts(trainhost, tokens(path)) == DOCUMENTS
    run = trainhost.train(CLM, tokens(path, valid=path, format=write.__name__))
    expected = trainhost.train(CLM, tokens(bare, valid=bare), name="bare")
    assert run.last("valid/clm/loss") == expected.last("valid/clm/loss")


@pytest.mark.parametrize("write", [megatron, datatrove])
def test_an_index_ends_documents_without_an_end_token(trainhost, write):
    found = texts(trainhost, tokens(write(trainhost), eos_id=99))
    assert found == [[*document, 0] for document in DOCUMENTS]


@pytest.mark.parametrize("write", [llmc, litgpt, megatron, datatrove, npy])
def test_a_file_that_disagrees_with_itself_or_the_config_is_refused(trainhost, write):
    path = write(trainhost)
    assert "its ids are uint16" in trainhost.refuses(CLM, tokens(path, dtype="uint32"))
    path.write_bytes(path.read_bytes()[:-2])
    message = trainhost.refuses(CLM, tokens(path))
    assert f"{path}: it holds {len(STREAM) - 1} tokens" in message
    assert f"says {len(STREAM)}" in message


def test_what_is_not_ids_is_never_read_as_ids(trainhost):
    assert "it has a header" in trainhost.refuses(CLM, tokens(llmc(trainhost), format="nanogpt"))
    assert "LITPKDS" in trainhost.refuses(CLM, tokens(llmc(trainhost), format="litgpt"))
    assert "type code 5" in trainhost.refuses(CLM, tokens(litgpt(trainhost, "int64")))
    megatron(trainhost)
    assert "train.idx: it describes" in trainhost.refuses(CLM, tokens("data/train.*"))


def test_other_binary_formats_are_refused_by_name(trainhost):
    offsets = struct.pack("<4I", 2, 16, 24, 16 + len(ids("int32")))
    chunk = trainhost.write("chunk-0-0.bin", offsets + ids("int32"))
    assert "a litdata chunk" in trainhost.refuses(CLM, tokens(chunk))
    np.savez(trainhost.path / "ids.npz", STREAM)
    assert "a zip archive" in trainhost.refuses(CLM, tokens("ids.npz"))
    assert '"<f4"' in trainhost.refuses(CLM, tokens(npy(trainhost, "float32")))
    np.save(trainhost.path / "wide.npy", np.array([*STREAM, 2**32 + 1]))
    assert "beyond the vocabulary" in trainhost.refuses(CLM, tokens("wide.npy"))


@pytest.mark.parametrize(("packing", "valid"), [("windows", 0.5), ("windows", 4), ("documents", 4)])
def test_only_the_tokens_that_a_loss_mask_keeps_are_targets(trainhost, packing, valid):
    """The second of two shards is cut off for validation. An empty shard lies between them."""
    kept = [token % 2 == 1 for token in STREAM]
    datatrove(trainhost, name="0.ds")
    datatrove(trainhost, name="1.ds", documents=[])
    datatrove(trainhost, name="2.ds", save_loss_metadata=True)
    changes = tokens("data/*.ds", valid=valid) | {"task.clm.packing": packing}
    run = trainhost.train(CLM, changes)
    # Nothing comes before the first token of a stream, so it is no target.
    assert run.last("valid/clm/tokens") == sum(kept[packing == "windows" :])


def test_a_loss_mask_is_never_ignored_unasked(trainhost):
    changes = tokens(datatrove(trainhost, save_loss_metadata=True))
    assert "has loss masks, which one of its tasks" in trainhost.refuses(INSPECTOR, changes)
    assert texts(trainhost, changes | {"data.corpus.loss_masks": False}) == DOCUMENTS
    trainhost.write("data/train.ds.loss", b"\1")
    assert f"1 bytes for the {len(STREAM)} tokens" in trainhost.refuses(CLM, changes)


@pytest.mark.parametrize(
    ("write", "target", "reach"),
    [
        (llmc, "train.bin", 12),
        (litgpt, "train_0000000000.bin", 24),
        (megatron, "train.idx", None),
        (datatrove, "train.ds.index", None),
    ],
)
def test_a_damaged_header_or_index_is_read_or_refused(
    trainhost, pytestconfig, write, target, reach
):
    changes = tokens(write(trainhost)) | {"task.inspector.report": "report.json"}
    file, config = trainhost.path / "data" / target, trainhost.write("exp.toml", INSPECTOR)
    whole, dice, refused = file.read_bytes(), random.Random(1), 0
    for trial in range(pytestconfig.getoption("--mutations") // 4):
        damaged = bytearray(whole)
        damaged[dice.randrange(reach or len(whole))] = dice.choice([0, 1, 127, 128, 255])
        file.write_bytes(damaged[: dice.choice([None, None, dice.randrange(1, len(whole))])])
        fresh = changes | {"run.cache_dir": f"cache-{trial}"}
        with trainhost.start("check", config, *settings(fresh)) as process:
            message = process.communicate(timeout=60)[1].decode()
        assert process.returncode in (0, 2), message
        refused += process.returncode == 2
    assert refused > 0
