import json

import pytest
from harness import settings
from tiny import CONFIG

ABSURD = {
    "task.clm.batch_size": 10**9,
    "task.clm.batch_tokens": 10**9,
    "task.clm.weight": [[0, 1], [1e30, 0]],
    "model.layers": 10**8,
    "model.context": 10**9,
    "model.width": 2**17,  # Within its range, but terabytes on one machine.
    "train.tokens": 1e21,
    "train.epochs": 1e18,
    "checkpoint.every_minutes": 1e300,
}


@pytest.mark.parametrize("key", ABSURD)
def test_an_absurd_setting_is_refused_by_its_key(trainhost, key):
    assert key in trainhost.refuses(CONFIG, {key: ABSURD[key]})


def test_tokens_that_come_to_too_many_steps_are_refused(trainhost):
    assert "train.tokens would take 3.91e+13 steps" in trainhost.refuses(
        CONFIG, {"train.tokens": 1e16}
    )


def test_a_large_cluster_s_run_is_accepted(trainhost):
    model = {"layers": 126, "width": 16384, "heads": 128, "ffn": 53248, "context": 131072}
    changes = {"model": model, "task.clm.length": 512, "task.clm.batch_size": 64}
    config = trainhost.write("exp.toml", CONFIG)
    printed = trainhost("check", config, *settings(changes | {"train.tokens": 4e13})).stdout
    assert "# parameters: 357," in printed


def test_every_integer_option_has_an_upper_bound(trainhost):
    def unbounded(schema, name=""):
        if isinstance(schema, list):
            return {key for each in schema for key in unbounded(each, name)}
        if not isinstance(schema, dict):
            return set()
        if schema.get("type") == "integer":
            return set() if schema.keys() & {"maximum", "exclusiveMaximum"} else {name}
        inner = [*schema.get("properties", {}).items()]
        inner += [(name, value) for key, value in schema.items() if key != "properties"]
        return {key for name, value in inner for key in unbounded(value, name)}

    del trainhost.env["TRAINHOST_PLUGIN_PATH"]
    assert unbounded(json.loads(trainhost("schema").stdout)) == {"seed"}
