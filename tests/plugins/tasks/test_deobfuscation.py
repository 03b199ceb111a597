import pytest

from plugins.tasks import toys

TASK = {
    "data": "functions",
    "from": "code",
    "to": "names",
    "classes": 0,
    "functions": 2,
    "variables": 2,
}


@pytest.mark.parametrize("model", ["transformer", "gpt"])
def test_it_recovers_names(trainhost, model):
    config = toys.config(model, toys.functions(trainhost), {"deobfuscation": TASK}, 250)
    run = trainhost.train(config)
    assert run.last("valid/deobfuscation/subtoken_f1") > 0.95
    # Two placeholders of one token each, " get_a", " bb" and the end token.
    assert run.last("valid/deobfuscation/tokens") == 40 * (2 + 6 + 3 + 1)
    results = toys.predict(
        trainhost, run, "deobfuscation", ["FUNC_0(VAR_0=c):e", "get_a(VAR_0=b):a"]
    )
    assert [result["hypothesis"] for result in results] == ["FUNC_0 get_e | VAR_0 cc", "VAR_0 bb"]


def test_a_placeholder_without_a_token_is_counted_and_scores_nothing(trainhost):
    tasks = {"deobfuscation": TASK | {"variables": 0, "hide": 1}}
    run = trainhost.train(toys.config("transformer", toys.functions(trainhost), tasks, 200))
    assert "a placeholder beyond" in run.stderr
    assert run.last("valid/deobfuscation/subtoken_f1") == 0.5


def test_swapped_sides_are_named(trainhost):
    tasks = {"deobfuscation": TASK | {"from": "names", "to": "code"}}
    run = trainhost.train(toys.config("transformer", toys.functions(trainhost), tasks, 1), code=2)
    assert "`from` must be the obfuscated code" in run.stderr
