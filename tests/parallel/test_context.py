"""Context parallelism gives the results of one process."""

import re

import pytest
from plugins.models.dividing import APART, DROPOUT, assert_same_language_model, assert_same_training
from plugins.models.forms import CAPPED, CAUSAL, FORMS, GEMMA, RELATIVE
from plugins.models.probing import probe


@pytest.mark.parametrize("form", ["gpt2", "neox"])
def test_two_ranks(trainhost, form):
    assert_same_training(trainhost, *FORMS[form][:2], context=2)


# At a higher rate, the model with a window oscillates, which magnifies rounding.
@pytest.mark.parametrize(
    ("model", "rate"), [(GEMMA, 0.02), (CAPPED | RELATIVE | DROPOUT, 0.1)], ids=["window", "bias"]
)
def test_scores_that_depend_on_the_distance(trainhost, model, rate):
    assert_same_training(trainhost, model, CAUSAL, {"optimizer.lr": rate}, context=2)


def test_three_ranks_of_which_some_have_no_token(trainhost):
    model, examples, _ = FORMS["llama"]
    assert_same_training(trainhost, model, examples[:2], APART, context=3)


def test_with_tensor_parallelism_dropout_and_evaluation(trainhost):
    model = {"preset": "llama", "heads": 4, "kv_heads": 2} | DROPOUT
    changes = {f"model.{option}": value for option, value in model.items()}
    assert_same_language_model(trainhost, changes, context=2, tensor=2)


@pytest.mark.parametrize("form", ["bert", "transformer"])
def test_the_other_models_are_refused(trainhost, form):
    run = probe(trainhost, *FORMS[form][:2], {"parallel.context": 2}, code=2, ranks=2)
    assert re.search(rf"parallel\.context.*{form}", run.stderr)
