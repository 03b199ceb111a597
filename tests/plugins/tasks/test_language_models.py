"""mlm, clm on pairs, and denoising."""

import math

import pytest

from plugins.tasks import toys

PAIR = {"data": "pairs", "from": "en", "to": "de"}


@pytest.mark.parametrize("model", ["bert", "transformer"])
def test_mlm_fills_the_masks_that_the_user_writes(trainhost, model):
    task = {"data": "alphabets", "packing": "documents", "rate": 0.3}
    run = trainhost.train(toys.config(model, toys.alphabets(trainhost), {"mlm": task}, 200))
    assert run.last("valid/mlm/loss") < 0.2
    texts = ["<mask>defab", "", "bc<mask>e<mask>a", "abc", "abcdef" * 20 + "<mask>"]
    results = toys.predict(trainhost, run, "mlm", texts)
    assert [result["hypothesis"] for result in results[:3]] == ["cdefab", "", "bcdefa"]
    assert [len(result["probabilities"]) for result in results] == [1, 0, 2, 0, 1]
    assert 0.5 < results[0]["probabilities"][0] <= 1


def test_a_mask_stands_for_a_piece_with_its_space(trainhost):
    task = {"data": "alphabets", "packing": "documents", "rate": 0.3}
    tokenizer = {"plugin": "sentencepiece", "vocab_size": 271}
    config = toys.config(
        "bert", toys.alphabets(trainhost, " "), {"mlm": task}, 200, tokenizer=tokenizer
    )
    [result] = toys.predict(trainhost, trainhost.train(config), "mlm", ["b c <mask> e <mask> a"])
    assert result["hypothesis"] == "b c d e f a"


def test_mlm_over_windows_scores_its_rate_of_the_tokens(trainhost):
    task = {"data": "alphabets", "rate": 0.25, "span_length": 2}
    run = trainhost.train(toys.config("bert", toys.alphabets(trainhost), {"mlm": task}, 2))
    size = (trainhost.path / "alphabets.valid").stat().st_size
    assert run.last("valid/mlm/tokens") == pytest.approx(size / 4, rel=0.1)


def test_frequency_weighting_favours_rare_tokens(trainhost):
    """With every token masked away, the best loss is the entropy of what gets chosen."""
    data = toys.dataset(trainhost, "skewed", "text", lambda texts: ["aaaaaaaaab"] * len(texts))
    task = {"data": "skewed", "packing": "documents", "rate": 0.01, "keep": 0, "replace": 0}
    losses = []
    for power in (0, 10):
        config = toys.config("bert", data, {"mlm": task | {"frequency_power": power}}, 100)
        losses.append(trainhost.train(config, name=f"power{power}").last("valid/mlm/loss"))
    # Evaluation chooses uniformly, and a model that was only ever asked for "b" gets "a" wrong.
    assert losses[0] < 0.4 and losses[1] > 3


def test_tlm_reads_the_other_language(trainhost):
    run = trainhost.train(toys.config("bert", toys.pairs(trainhost), {"mlm": PAIR}, 400))
    # Within one language the letters are random, with a loss of log(6).
    assert run.last("valid/mlm/loss") < math.log(6) / 4


def test_clm_on_pairs_predicts_both_sides_and_continues_a_source(trainhost):
    run = trainhost.train(toys.config("gpt", toys.pairs(trainhost), {"clm": PAIR}, 200))
    assert run.last("valid/clm/tokens") == 2 * (trainhost.path / "pairs.valid.en").stat().st_size
    texts = toys.sentences(20, "unseen")
    assert toys.share_equal(toys.translate(trainhost, run, texts), map(toys.german, texts)) > 0.7


@pytest.mark.parametrize("spans", ["none", "poisson", "fixed"])
def test_denoising_repairs_text(trainhost, spans):
    task = {"data": "alphabets", "shuffle": 2, "drop": 0.05, "blank": 0.3, "spans": spans}
    config = toys.config("transformer", toys.alphabets(trainhost), {"denoising": task}, 200)
    run = trainhost.train(config)
    assert run.last("valid/denoising/tokens") == 40 * 7
    # Without the source, the first of a text's 7 tokens would be a guess.
    assert run.last("valid/denoising/loss") < math.log(6) / 7 / 2


def test_denoising_cannot_see_what_it_has_blanked(trainhost):
    task = {"data": "alphabets", "blank": 1}
    config = toys.config("transformer", toys.alphabets(trainhost), {"denoising": task}, 150)
    loss = trainhost.train(config).last("valid/denoising/loss")
    assert loss == pytest.approx(math.log(6) / 7, rel=0.2)


def test_denoising_writes_both_sides_of_a_pair(trainhost):
    task = PAIR | {"shuffle": 0, "drop": 0, "blank": 0.1}
    run = trainhost.train(
        toys.config("transformer", toys.pairs(trainhost), {"denoising": task}, 300)
    )
    size = (trainhost.path / "pairs.valid.en").stat().st_size
    assert run.last("valid/denoising/tokens") == 2 * size
    assert run.last("valid/denoising/loss") < 0.15
