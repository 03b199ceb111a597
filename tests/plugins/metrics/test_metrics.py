import json
import random

import pytest
from harness import corpus
from plugins.datasets.inspector import EN_DE, INSPECTOR, dataset, within
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.tokenizers.tokenizer_zh import TokenizerZh

PARTS = [
    *[
        "the",
        "The",
        "cat",
        "sat",
        "3.5",
        "1,000",
        "2-3",
        ".,",
        "..",
        "4.",
        ".5",
        "U.S.",
        "it's",
        "(hi)",
        "-",
        "--",
        "a-b",
        "!?",
        "_",
        "`",
        "~",
        "\\",
    ],
    *[
        "&quot;",
        "&amp;lt;",
        "&gt;",
        "<skipped>",
        "É",
        "é",
        "ß",
        "İ",
        "ΟΔΟΣ",
        "Σ",
        "ΑΣ'Α",
        "οδος",
        "日本",
        "😀",
        "５.５",
        "i̇",
    ],
    *[" "] * 25,
    *"\u00a0\u2028\u0085\u3000\u200b\u2009\x1c\t\n\r",
    "-\n",
]


def awkward_pairs():
    generator = random.Random(1)
    pairs = [("", "no hypothesis"), ("no reference", ""), ("end-\n ", "end"), ("short", "ab")]
    for _ in range(60):
        reference = generator.choices(PARTS, k=generator.randrange(40))
        changed = [
            generator.choice([*[part] * 8, part.lower(), "", *PARTS[:2]]) for part in reference
        ]
        pairs.append(("".join(changed), "".join(reference)))
    return pairs


def real_pairs():
    """Raw German against its tokenised, lower-cased form."""
    files = corpus("multi30k") / "val.de", corpus("multi30k-tok") / "val.lc.norm.tok.de"
    return list(zip(*(path.read_text().split("\n")[:-1] for path in files), strict=True))


def scores(trainhost, pairs, metrics, language="de"):
    """Scores (hypothesis, reference) pairs with metrics given as {name: options}."""
    trainhost.write("train.jsonl", json.dumps({"en": "a", language: "b"}))
    trainhost.write("valid.jsonl", "\n".join(json.dumps({"en": h, language: r}) for h, r in pairs))
    changes = dataset("parallel", "train.jsonl", valid="valid.jsonl") | EN_DE
    changes["task.inspector.to"] = language
    changes["task.inspector.eval.metrics"] = list(metrics)
    for name, options in metrics.items():
        changes |= within(f"metric.{name}", options)
    logged = trainhost.train(INSPECTOR, changes, name=language).metrics[-1]
    return {name.removeprefix("valid/inspector/"): value for name, value in logged.items()}


def check_against_sacrebleu(trainhost, pairs, bleu, chrf):
    found = scores(trainhost, pairs, {"bleu": bleu, "chrf": chrf})
    hypotheses, references = zip(*pairs, strict=True)
    flags = {"tokenize": bleu.get("tokenizer"), "lowercase": bleu.get("lowercase", False)}
    for name, peer in {"bleu": BLEU(**flags, force=True), "chrf": CHRF(**chrf)}.items():
        expected = peer.corpus_score(hypotheses, [references]).score
        assert found[name] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("pairs", [awkward_pairs, real_pairs])
@pytest.mark.parametrize(
    ("bleu", "chrf"),
    [
        ({}, {}),
        ({"lowercase": True}, {"word_order": 2, "lowercase": True}),
        ({"tokenizer": "none"}, {"word_order": 2}),
        ({"tokenizer": "char"}, {"char_order": 4, "beta": 1}),
    ],
    ids=["defaults", "lowercase", "none", "char"],
)
def test_bleu_and_chrf_equal_sacrebleu(trainhost, pairs, bleu, chrf):
    check_against_sacrebleu(trainhost, pairs(), bleu, chrf)


@pytest.mark.parametrize(
    "pair",
    [("a b x c y", "a b c d e f"), ("a b c", "a b c"), ("v w x y z", "a b c d"), ("", "a")],
    ids=["smoothed", "too short", "no match", "empty"],
)
def test_degenerate_corpora_equal_sacrebleu(trainhost, pair):
    check_against_sacrebleu(trainhost, [pair], {}, {})


def test_bleu_takes_sacrebleus_tokenizer_for_chinese(trainhost):
    pairs = [*awkward_pairs(), (" .5今天天气很好，我们去公园", ".5今天天气很好，我们去公园吧。")]
    # The characters on both sides of each edge of sacreBLEU's ranges.
    is_chinese = TokenizerZh._is_chinese_char
    edges = [c for c in range(1, 0x30000) if is_chinese(chr(c)) != is_chinese(chr(c - 1))]
    pairs += [
        (f"a{chr(c)}b", f"a{chr(c)}c") for edge in [*edges, 0x20001] for c in (edge - 1, edge)
    ]
    hypotheses, references = zip(*pairs, strict=True)
    expected = BLEU(trg_lang="zh").corpus_score(hypotheses, [references]).score
    for language in ("zh", "zho_Hans"):
        found = scores(trainhost, pairs, {"bleu": {}}, language)
        assert found["bleu"] == pytest.approx(expected, abs=1e-9)


def test_bleu_refuses_a_language_whose_tokenizer_it_lacks(trainhost):
    trainhost.write("a.tsv", "en\tja\ncat\t猫\n")
    changes = dataset("parallel", "a.tsv", valid="a.tsv") | EN_DE
    changes |= {"task.inspector.to": "ja", "task.inspector.eval.metrics": ["bleu"]}
    assert "sacreBLEU's ja-mecab is not implemented" in trainhost.refuses(INSPECTOR, changes)
    trainhost.train(INSPECTOR, changes | {"metric.bleu.tokenizer": "char"})


def test_subtoken_averages_over_the_reference_identifiers(trainhost):
    pairs = [
        # Exact; the same parts in another style; invented, and so ignored.
        ("VAR_0 _ | FUNC_0 get_name | VAR_9 extra", "FUNC_0 getName | VAR_0 _"),
        # One of two parts against one of three; missing.
        ("VAR_0 maxÉtat | | VAR_0 état_size_limit", "VAR_0 état_size_limit | VAR_1 count"),
    ]
    found = scores(trainhost, pairs, {"subtoken": {}})
    assert found["subtoken_precision"] == pytest.approx((1 + 1 + 1 / 2) / 4)
    assert found["subtoken_recall"] == pytest.approx((1 + 1 + 1 / 3) / 4)
    assert found["subtoken_f1"] == pytest.approx((1 + 1 + 2 / 5) / 4)
    assert found["subtoken_exact_match"] == pytest.approx(1 / 4)


def test_entity_f1_follows_conlleval(trainhost):
    pairs = [
        ("I-PER I-PER O I-LOC", "B-PER I-PER O B-LOC"),  # An inside tag may open: 2 of 2 and 2.
        ("B-PER B-PER", "B-PER I-PER"),  # Cut in two: 0 of 2 and 1.
        ("B-ORG I-creative-work", "B-ORG B-creative-work"),  # A new type opens: 2 of 2 and 2.
        ("S-LOC I-LOC E-LOC I-LOC", "B-LOC B-LOC I-LOC O"),  # IOBES: 2 of 3 and 2.
        ("O", "O B-PER B-LOC"),  # Cut short: 0 of 0 and 2.
        ("B-PER", "B-ORG"),  # The wrong type: 0 of 1 and 1.
        ("NN NN", "NN IN B-ORG"),  # Bare tags stand alone: 1 of 2 and 3.
    ]
    found = scores(trainhost, pairs, {"entity_f1": {}})
    assert found["entity_precision"] == pytest.approx(7 / 12)
    assert found["entity_recall"] == pytest.approx(7 / 13)
    assert found["entity_f1"] == pytest.approx(14 / 25)
    assert found["token_f1"] == pytest.approx(2 * 4 / (14 + 16))
