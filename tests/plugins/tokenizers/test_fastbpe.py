import json

import pytest
from plugins.datasets.inspector import INSPECTOR
from plugins.tokenizers.round_trip import round_trip, tokenizer

CODES = "l o 9\ne r</w> 8\nlo w 7\nw e 6\nlo w</w> 5\nlow er</w> 4\né é 3\n"
# The repeated token, the reserved one, and the line with a no-break space take no id.
VOCAB = "low 9\nlow@@ 8\nlow 7\nVAR_0 7\na\u00a0b 7\ner 6\néé@@ 5\né 4\nwe@@ 3\nt 2\n"
LOW, LOW_, ER, EE_, E, WE_, T = range(514, 521)
UNKNOWN = 3


def fastbpe(trainhost, codes=CODES, vocab=VOCAB, **options):
    files = {"codes": trainhost.write("codes", codes), "vocab": trainhost.write("vocab", vocab)}
    return tokenizer(trainhost, "fastbpe", **files, **options)


def test_merges_and_ids(trainhost):
    specials = {"<eos>": 1, "<pad>": 2, "<unk>": 3, "<mask>": 5, "CLASS_0": 14, "CLASS_99": 113}
    specials |= {"FUNC_0": 114, "FUNC_199": 313, "VAR_0": 314, "VAR_199": 513, "VAR_200": -1}
    texts = ["low  lower\tééé wet", "VAR_0 </s>"]
    report = round_trip(trainhost, fastbpe(trainhost), texts, list(specials))
    # "lower" merges into one piece that the vocabulary lacks, and is taken apart again.
    assert report["opening"][0] == ([LOW, LOW_, ER, EE_, E, WE_, T], "low lower ééé wet".encode())
    assert report["continuing"][0][1] == " low lower ééé wet".encode()
    assert report["opening"][1][0] == [UNKNOWN] * 9
    assert report["specials"] == specials
    assert "skipped 3 lines" in report["stderr"]


@pytest.mark.parametrize("options", [{"max_vocab": 517}, {"min_count": 6}], ids=str)
def test_the_tail_can_be_cut(trainhost, options):
    report = round_trip(trainhost, fastbpe(trainhost, **options), ["er t"])
    assert (report["size"], report["opening"][0][0]) == (517, [ER, UNKNOWN])


def test_a_run_needs_neither_file(trainhost):
    run = trainhost.train(INSPECTOR, fastbpe(trainhost))
    for name in ("codes", "vocab"):
        (trainhost.path / name).unlink()
    assert json.loads(trainhost("tokenize", run, stdin="lower low\n").stdout) == [LOW_, ER, LOW]


def test_swapped_files_are_refused(trainhost):
    assert "codes:1: fastBPE codes are" in trainhost.refuses(
        INSPECTOR, fastbpe(trainhost, codes=VOCAB)
    )
    assert "no line of `token count`" in trainhost.refuses(
        INSPECTOR, fastbpe(trainhost, vocab=CODES)
    )
