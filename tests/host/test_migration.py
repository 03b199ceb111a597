"""A run of format 1 keeps the reading of its files that it began with."""

import json

import pytest
from harness import settings
from mutation import seal
from tiny import assert_bit_equal

CONLLU = "".join(f"{i}\tw{i}\t_\tX{i % 2}\t_\t_\t0\t_\t_\tM{i % 3}\n" for i in (1, 2, 3)) + "\n"
# In format 1, a header and quotes were text, and CoNLL-U's words were their numbers.
READ_AS_THEY_STAND = {
    "parallel": (
        'Source\tTarget\n"a, b"\tc\n"d, e"\tf\n',
        {"data.own.columns": ["en", "de"], "task.translation": {"from": "en", "to": "de"}},
        ["Source", '"a, b"'],
    ),
    "conll": (CONLLU * 3, {"task.token_classification": {}}, ["⟦1→"]),
}


@pytest.mark.parametrize("plugin", READ_AS_THEY_STAND)
def test_a_run_of_format_1_goes_on_reading_its_files_as_it_did(trainhost, plugin):
    text, changes, shown = READ_AS_THEY_STAND[plugin]
    trainhost.write("own.tsv", text)
    config = f'[data.own]\nplugin = "{plugin}"\ntrain = "own.tsv"\n[train]\nsteps = 4\n'
    config += '[model]\nplugin = "transformer"\nheads = 1\nwidth = 8\ncontext = 32\n'
    then = changes | {"data.own.detect": False}
    examples = trainhost(
        "check", trainhost.write("run.toml", config), "--examples", 2, *settings(then)
    )
    assert all(each in examples.stdout for each in shown)
    whole = trainhost.train(config, then, name="whole")

    checkpoint = trainhost.train(config, then, "--stop-after", 2).checkpoint()
    manifest = json.loads((checkpoint / "manifest.json").read_text())
    del manifest["lineage"], manifest["config"]["data"]["own"]["detect"]
    seal(checkpoint, manifest)
    trainhost.train(config, changes, "--stop-after", 3)
    assert_bit_equal(trainhost.train(config, changes).weights(), whole.weights())
