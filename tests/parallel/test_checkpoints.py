"""A checkpoint shows nothing of the mesh that wrote it."""

import pytest
import tiny
from parallel import meshes

CHANGES = meshes.ADAMW | {
    "model.layers": 3,
    "model.dropout": 0.1,
    "train.average": 0.9,
    "train.steps": 10,
}


def test_a_run_continues_on_any_other_mesh(trainhost):
    whole = meshes.train(trainhost, tiny.CONFIG, CHANGES, {})
    legs = [
        {"data": 3, "zero": 3},
        {"tensor": 2, "pipeline": 2},
        {},
        {"context": 2, "tensor": 2, "zero": 1},
        {"data": 2, "zero": 2},
    ]
    for index, mesh in enumerate(legs, 1):
        flags = "--stop-after", 2 * index
        run = meshes.train(trainhost, tiny.CONFIG, CHANGES, mesh, *flags, name="moved")
    assert "changed parallel.zero: 1 -> 2" in run.stderr
    meshes.assert_same(run, whole)
    for stem in ("optimizer", "average"):
        assert tiny.largest_difference(whole.weights(stem=stem), run.weights(stem=stem)) < 1e-4


@pytest.mark.parametrize("optimizer", ["muon", "adafactor"])
def test_the_state_of_whole_matrices_moves_to_other_owners(trainhost, optimizer):
    changes = {"optimizer.plugin": optimizer, "model.bias": False, "train.steps": 4}
    if optimizer == "muon":
        changes["optimizer.eps"] = 1e-4
    whole = meshes.train(trainhost, tiny.CONFIG, changes, {})
    for step, mesh in [(2, {"data": 3, "zero": 3}), (3, {}), (4, {"data": 2, "zero": 1})]:
        flags = "--stop-after", step
        run = meshes.train(trainhost, tiny.CONFIG, changes, mesh, *flags, name="moved")
    assert tiny.largest_difference(whole.weights(), run.weights()) < 1e-4
    states = (each.weights(stem="optimizer") for each in (whole, run))
    assert tiny.largest_difference(*states) < 1e-4


@pytest.mark.parametrize(
    "mesh", [{"data": 3, "zero": 2}, {"pipeline": 2, "data": 2, "zero": 3}], ids=meshes.label
)
def test_on_the_same_mesh_it_resumes_bit_equal(trainhost, mesh):
    whole = meshes.train(trainhost, tiny.SCRIPTED, CHANGES, mesh, name="whole")
    meshes.train(trainhost, tiny.SCRIPTED, CHANGES, mesh, "--stop-after", 4)
    run = meshes.train(trainhost, tiny.SCRIPTED, CHANGES, mesh)
    tiny.assert_bit_equal(run.weights(), whole.weights())
    assert tiny.timeless(run) == tiny.timeless(whole)
    kept = [(each.path / "outputs/scripted.jsonl").read_text() for each in (run, whole)]
    assert kept[0] == kept[1] != ""


def test_every_rank_writes_and_one_process_reads(trainhost):
    run = meshes.train(trainhost, tiny.CONFIG, CHANGES, {"data": 3, "zero": 3})
    for stem in ("model", "optimizer"):
        assert len(list(run.checkpoint().glob(f"{stem}-0000?-of-00003.safetensors"))) == 3
    assert trainhost("generate", run, "--max-tokens", 3, stdin="the\n").stdout

    shard = run.checkpoint() / "model-00002-of-00003.safetensors"
    shard.write_bytes(shard.read_bytes()[:-1] + b"\x7f")
    assert shard.name in trainhost("eval", run, code=2).stderr


def test_a_warm_start_reads_only_its_pieces_right(trainhost):
    first = trainhost.train(tiny.CONFIG, name="first")
    changes = meshes.SGD | {"model.init": str(first.path), "model.context": 80, "train.steps": 2}
    alone = meshes.train(trainhost, tiny.CONFIG, changes, {})
    mesh = {"data": 2, "tensor": 2, "zero": 3}
    meshes.assert_same(meshes.train(trainhost, tiny.CONFIG, changes, mesh), alone)
