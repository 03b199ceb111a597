import pytest
from harness import Workspace

from plugins.tasks import toys

# Real German, for the direction en-de, which no pair teaches.
TASK = {"data": "monolingual", "from": "de", "to": "en"}
SCORE = {"data": "pairs", "from": "en", "to": "de", "weight": 0}
REVERSE = {"plugin": "translation", "data": "pairs", "from": "de", "to": "en"}


def data(trainhost):
    return toys.pairs(trainhost) | toys.monolingual(trainhost)


@pytest.fixture(scope="module")
def reverse(tmp_path_factory):
    """A German to English model, with another tokenizer than the learner's."""
    trainhost = Workspace(tmp_path_factory.mktemp("reverse"))
    config = toys.config(
        "transformer",
        toys.pairs(trainhost),
        {"reverse": REVERSE},
        200,
        tokenizer={"plugin": "byte"},
    )
    return {"reverse": {"init": trainhost.train(config).path}}


def test_it_learns_a_direction_from_its_own_translations(trainhost):
    tasks = {
        "reverse": REVERSE,
        "back_translation": TASK | {"start_step": 151},
        "translation": SCORE,
    }
    run = trainhost.train(
        toys.config("transformer", data(trainhost), tasks, 350), {"eval.every": 150}
    )
    assert run.series("valid/translation/bleu")[150] < 5
    assert run.last("valid/translation/bleu") > 85
    assert run.last("train/back_translation/copy_rate") == 0
    assert run.last("train/back_translation/empty_rate") == 0


def test_it_learns_from_a_frozen_model(trainhost, reverse):
    tasks = {"back_translation": TASK | {"generator": "reverse"}, "translation": SCORE}
    run = trainhost.train(toys.config("transformer", data(trainhost), tasks, 200, frozen=reverse))
    assert run.last("valid/translation/bleu") > 85


def test_the_temperature_follows_its_knots(trainhost, reverse):
    def losses(name, temperature):
        tasks = {"back_translation": TASK | {"generator": "reverse", "temperature": temperature}}
        config = toys.config("transformer", data(trainhost), tasks, 4, frozen=reverse)
        return list(
            trainhost.train(config, {"train.log_every": 1}, name=name).series("train/loss").values()
        )

    greedy, warming = losses("greedy", 0), losses("warming", [[2, 0], [3, 5]])
    assert greedy[:2] == warming[:2]
    assert greedy[2] != warming[2]


def test_a_frozen_model_for_the_other_direction_is_refused(trainhost, reverse):
    task = TASK | {"from": "en", "to": "de", "generator": "reverse"}
    config = toys.config(
        "transformer", data(trainhost), {"back_translation": task}, 1, frozen=reverse
    )
    assert "does not translate from 'en'" in trainhost.refuses(config)


def test_a_model_that_copies_shows_in_the_copy_rate(trainhost):
    def copies(texts):
        return dict.fromkeys(("de", "en"), list(map(toys.german, texts)))

    tables = toys.dataset(trainhost, "pairs", "parallel", copies) | toys.monolingual(trainhost)
    tasks = {"reverse": REVERSE, "back_translation": TASK | {"start_step": 191}}
    run = trainhost.train(toys.config("transformer", tables, tasks, 200))
    assert run.last("train/back_translation/copy_rate") > 0.8


def test_a_model_that_says_nothing_shows_in_the_empty_rate(trainhost):
    def nearly_blank(texts):
        return {"de": map(toys.german, texts), "en": [" " * 30 + "a"] * len(texts)}

    tables = toys.dataset(trainhost, "pairs", "parallel", nearly_blank) | toys.monolingual(
        trainhost
    )
    tasks = {"reverse": REVERSE, "back_translation": TASK | {"start_step": 31, "max_ratio": 0}}
    run = trainhost.train(toys.config("transformer", tables, tasks, 40))
    assert run.last("train/back_translation/empty_rate") == 1
    assert "dropped: the translation is empty" in run.stderr
