"""The JSON Schema, as the jsonschema package reads it."""

import json
import subprocess

import jsonschema
import pytest
import tomllib
from harness import BINARY, ROOT
from tiny import CONFIG


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(subprocess.check_output([BINARY, "schema"], env={}))
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    return kind(schema)


def test_it_accepts_every_recipe_and_template(validator):
    paths = [*ROOT.glob("configs/**/*.toml"), *ROOT.glob("plugin_api/templates/*/*.toml")]
    assert len(paths) > 20
    for path in paths:
        config = tomllib.loads(path.read_text().replace("@NAME@", "mine"))
        assert [error.message for error in validator.iter_errors(config)] == [], path


def test_it_accepts_a_resolved_config(validator, trainhost):
    resolved = trainhost("check", trainhost.write("exp.toml", CONFIG)).stdout
    validator.validate(tomllib.loads(resolved))


@pytest.mark.parametrize(
    "old, new, is_right",
    [
        ("[train]", "[trian]", False),
        ("steps = 10", "step = 10", False),
        ("steps = 10", "steps = 1e1", True),
        ("steps = 10", "steps = 10.5", False),
        ("steps = 10", "steps = '10'", False),
        ("steps = 10", "steps = -1", False),
        ("steps = 10", "steps = 10\naverage = 0", True),
        ("steps = 10", "steps = 10\naverage = 1", False),
        ("steps = 10", "steps = 10\nprecision = 'fp8'", False),
        ("layers = 2", "layer = 2", False),
        ("layers = 2", "layers = 0", False),
        ("layers = 2", "layers = true", False),
        ('"gpt"', '"gtp"', False),
        ("[task.clm]", "[task.own]", False),
        ("[task.clm]", "[task.own]\nplugin = 'clm'\npacking = 'documents'", True),
        ("[task.clm]", "[task.own]\nplugin = 'clm'\nrate = 0.1", False),
        ("[task.clm]", "[task.own]\nenabled = false\n[task.clm]", True),
        ("[task.clm]", "[task.clm]\nrate = 0.1", False),
        ("[task.clm]", "[task.clm]\npacking = 'lines'", False),
        ("[task.clm]", "[task.clm]\neval.beam = 2", True),
        ("[task.clm]", "[task.clm]\neval.beams = 2", False),
        ("[task.clm]", "[task.clm]\nweight = [[0, 1], [5, 0.5]]", True),
        ("[task.clm]", "[task.clm]\nweight = [[0, 1], [5]]", False),
        ("[task.clm]", "[task.clm]\nweight = [[0, -1]]", False),
        ('data = "lines"', "data = {lines = 2}", True),
        ('data = "lines"', "data = 2", False),
        ('valid = "valid.txt"', "valid = 0.2", True),
        ('valid = "valid.txt"', "valid = false", False),
        ('plugin = "adamw"', "betas = [0.9, 0.95]", True),
        ('plugin = "adamw"', "momentum = 0.9", False),
        ('plugin = "adamw"', "plugin = 'sgd'\nmomentum = 0.9", True),
    ],
)
def test_it_and_the_host_agree(validator, trainhost, old, new, is_right):
    assert old in CONFIG
    config = CONFIG.replace(old, new)
    assert validator.is_valid(tomllib.loads(config)) == is_right
    trainhost("check", trainhost.write("exp.toml", config), code=0 if is_right else 2)


def test_it_lets_pass_what_another_file_may_make_right(validator):
    assert validator.is_valid({"extends": "base.toml", "optimizer": {"momentum": 0.9}})
    assert validator.is_valid({"run": {"plugin_path": "own"}, "task": {"own": {"knob": 1}}})
    assert validator.is_valid({"task": {"own": {"plugin": "own.so", "knob": 1}}})
    assert not validator.is_valid({"task": {"own": {"plugin": "own.so", "batch_size": 0}}})


def test_it_has_the_plugins_of_the_plugin_path(trainhost):
    keys = json.loads(trainhost("schema").stdout)["definitions"]["task.scripted"]["properties"]
    assert keys["signal"]["default"] == 15 and keys["signal"]["description"]
