"""A run stores its frozen weights once, and each of its checkpoints is complete all the same."""

import json
import shutil

import pytest
from safetensors.numpy import load_file
from tiny import CONFIG, assert_bit_equal, compile_plugin, largest_difference

LORA = {"model.lora_rank": 2, "checkpoint.every": 2, "checkpoint.keep": 3}


def frozen_copies(run):
    return len({path.stat().st_ino for path in run.path.glob("checkpoints/*/frozen*")})


def loss_of(trainhost, checkpoint):
    return json.loads(trainhost("eval", checkpoint).stdout)["valid/clm/loss"]


@pytest.mark.parametrize(
    "changes",
    [LORA | {"train.average": 0.9}, LORA | {"model.lora_rank": 0, "model.freeze": "*.mlp.*"}],
)
def test_one_copy_outlives_pruning_and_resuming(trainhost, changes):
    whole = trainhost.train(CONFIG, changes, name="whole")
    trainhost.train(CONFIG, changes, "--stop-after", 3)
    run = trainhost.train(CONFIG, changes)
    assert run.steps_saved == [6, 8, 10] and frozen_copies(run) == 1
    assert_bit_equal(run.weights(), whole.weights())
    frozen = load_file(run.checkpoint() / "frozen.safetensors")
    assert "decoder.layers.0.mlp.up.weight" in frozen
    for other in set(run.checkpoint().glob("*.safetensors")) - {
        run.checkpoint() / "frozen.safetensors"
    }:
        assert not frozen.keys() & load_file(other).keys()

    branch = trainhost.train(CONFIG, changes, "--resume-from", run.checkpoint(6), name="branch")
    assert (branch.checkpoint() / "frozen.safetensors").stat().st_nlink == len(branch.steps_saved)
    alone = shutil.copytree(run.checkpoint(), trainhost.path / "alone")
    shutil.rmtree(run.path)
    for checkpoint in (alone, branch):
        assert loss_of(trainhost, checkpoint) == whole.last("valid/clm/loss")


def test_ranks_share_their_files_with_a_run_on_another_mesh(trainhost):
    changes = LORA | {"optimizer.plugin": "sgd", "checkpoint.keep": 5}
    whole = trainhost.train(CONFIG, changes, name="whole")
    trainhost.train(CONFIG, changes | {"parallel.zero": 3}, "--nproc", 2, "--stop-after", 4)
    run = trainhost.train(CONFIG, changes)
    assert len(run.steps_saved) == 5 and frozen_copies(run) == 2
    assert largest_difference(run.weights(), whole.weights()) < 1e-6


def test_damage_is_found_and_does_not_reach_the_next_checkpoint(trainhost):
    """The run goes on from a sound checkpoint, whose file the preloaded `link` then damages."""
    run = trainhost.train(CONFIG, LORA, "--stop-after", 8)
    preload(
        trainhost,
        'FILE* file = fopen(from, "a"); fputc(0, file); fclose(file); '
        "return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);",
    )
    assert "frozen.safetensors is damaged" in trainhost.train(CONFIG, LORA).stderr.replace('"', "")
    assert loss_of(trainhost, run) == run.last("valid/clm/loss")
    refusal = trainhost("eval", run.checkpoint(8), code=2).stderr
    assert "frozen.safetensors does not match its checksum" in refusal


def test_without_hard_links_each_checkpoint_has_a_copy(trainhost):
    preload(trainhost, "errno = EPERM; return -1;")
    run = trainhost.train(CONFIG, LORA)
    assert frozen_copies(run) == 3 and "warning" not in run.stderr
    assert loss_of(trainhost, run) == run.last("valid/clm/loss")


def preload(trainhost, body):
    """Replaces the C library's `link` in the commands that follow."""
    headers = "".join(f"#include <{name}.h>\n" for name in ("errno", "fcntl", "stdio", "unistd"))
    source = trainhost.write(
        "link.c", f"{headers}int link(const char* from, const char* to) {{ {body} }}"
    )
    library = compile_plugin(source, trainhost.path / "link.so", "-D_GNU_SOURCE")
    trainhost.env["LD_PRELOAD"] = str(library)
