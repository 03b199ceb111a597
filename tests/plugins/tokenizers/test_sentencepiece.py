import inspect
import io
import random
import shutil

import pytest
import sentencepiece
from plugins.datasets.inspector import INSPECTOR, SENTENCES
from plugins.tokenizers.round_trip import round_trip, tokenizer

CODE = inspect.getsource(shutil)[:20000]
ALGORITHMS = ["bpe", "unigram"]
AWKWARD = [" ", "  ", "\n", "\t", "\r\n", "▁", "▅", "\0", "\ufffd", "\ufeff", "ﬁ", "e\u0301", "😀"]
AWKWARD += ["<eos>", "<unk>", "</s>", "<0x41>", "self", " return", "\u00a0", "⁇"]


def awkward_texts():
    generator = random.Random(1)
    parts = [part.encode() for part in AWKWARD] + [b"\xff", b"\xe2\x96", b"\x81", b"\xed\xa0\x80"]
    mixed = (b"".join(generator.choices(parts, k=generator.randrange(12))) for _ in range(300))
    return [*parts, *mixed, bytes(range(256)), CODE.encode()]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_trained_one_is_lossless_repeatable_and_silent(trainhost, algorithm):
    # A file with several NULs in a line is refused as binary.
    lines = ("a\0" if part == "\0" else f"{part} {part}{part}" for part in AWKWARD)
    training_text = CODE + "".join(f"{line}\n" for line in lines) * 20
    options = {"algorithm": algorithm, "vocab_size": 600, "max_sentences": 400}
    changes = tokenizer(trainhost, "sentencepiece", training_text, **options)
    texts = awkward_texts()
    report = round_trip(trainhost, changes, texts, ["<eos>", "<unk>"])
    for way in ("opening", "continuing"):
        assert [decoded for _, decoded in report[way]] == texts
        assert not {id for ids, _ in report[way] for id in ids} & set(report["specials"].values())
    assert report["size"] == 600
    assert len(report["opening"][-1][0]) < 0.6 * len(CODE)
    assert "a sample of 400 of the" in report["stderr"]
    assert ".cc" not in report["stderr"]

    shutil.rmtree(trainhost.path / "cache", ignore_errors=True)
    assert round_trip(trainhost, changes, texts)["opening"] == report["opening"]


def test_a_word_has_the_same_pieces_wherever_it_starts(trainhost):
    changes = tokenizer(trainhost, "sentencepiece")
    report = round_trip(trainhost, changes, ["lazy", " lazy", "\n", "lazy lazy", "lazy\nlazy"])
    word, _, line_break, spaced, broken = (ids for ids, _ in report["opening"])
    assert len(word) == 1
    assert spaced == word + word
    assert broken == word + line_break + word
    assert report["continuing"][1][0] == word
    assert report["continuing"][0][0] != word


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_small_corpus_gives_a_smaller_vocabulary_and_a_note(trainhost, algorithm):
    changes = tokenizer(trainhost, "sentencepiece", algorithm=algorithm, vocab_size=32000)
    report = round_trip(trainhost, changes, [])
    assert f"only {report['size']} pieces, fewer than vocab_size, 32000" in report["stderr"]


@pytest.mark.parametrize(
    "flags",
    [
        {"model_type": "unigram", "control_symbols": ["<mask>"]},
        {"model_type": "bpe", "byte_fallback": True, "user_defined_symbols": ["<unk>x", "self"]},
    ],
    ids=ALGORITHMS,
)
def test_a_loaded_model_agrees_with_the_python_package(trainhost, flags):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter((CODE + SENTENCES).splitlines()),
        model_writer=model,
        vocab_size=450,
        minloglevel=2,
        **flags,
    )
    peer = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    changes = tokenizer(trainhost, "sentencepiece", file=trainhost.write("m", model.getvalue()))
    texts = [b" lazy", *awkward_texts()]
    report = round_trip(trainhost, changes, texts, ["<eos>", "<unk>", "<mask>"])
    expected = [peer.encode(text) for text in texts]
    assert report["opening"] == [(ids, peer.decode(ids).encode()) for ids in expected]
    assert report["continuing"][0] == (peer.encode("lazy"), b" lazy")
    mask = peer.piece_to_id("<mask>") if "control_symbols" in flags else -1
    assert report["specials"] == {"<eos>": peer.eos_id(), "<unk>": peer.unk_id(), "<mask>": mask}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"vocab_size": 260}, "has no room for 256 bytes"),
        ({"file": "train.txt"}, "train.txt is not a SentencePiece model"),
        ({"file": "absent.model"}, "absent.model"),
    ],
)
def test_a_bad_option_is_refused(trainhost, options, cause):
    assert cause in trainhost.refuses(INSPECTOR, tokenizer(trainhost, "sentencepiece", **options))
