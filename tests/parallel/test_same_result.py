"""A mesh only divides the work."""

import json

import pytest
import tiny
from parallel import meshes
from parallel.meshes import ADAMW, SGD, UNEQUAL

from plugins.tasks import test_mixing, toys

DEEP = UNEQUAL | {"model.layers": 4, "task.clm.batch_size": 8, "eval.every": 10}


def compare(trainhost, config, changes, *all_meshes):
    alone = meshes.train(trainhost, config, changes, {})
    for mesh in all_meshes:
        meshes.assert_same(meshes.train(trainhost, config, changes, mesh), alone)
    return alone


@pytest.mark.parametrize(
    "mesh",
    [
        {"data": 2},
        {"data": 3, "bucket_mb": 0.005},
        {"tensor": 2},
        {"pipeline": 2},
        {"pipeline": 3, "schedule": "afab"},
        {"context": 2},
        {"data": 2, "tensor": 2, "pipeline": 2},
        {"data": 2, "context": 2, "pipeline": 2, "zero": 3},
    ],
    ids=meshes.label,
)
def test_sgd_gives_the_result_of_one_process(trainhost, mesh):
    losses = compare(trainhost, tiny.CONFIG, SGD | DEEP, mesh).series("train/loss")
    assert losses[20] < losses[1] - 1


@pytest.mark.parametrize("zero", [0, 1, 2, 3])
def test_adamw_does_under_each_stage_of_zero(trainhost, zero):
    changes = {"train.micro_batch_tokens": 70, "train.average": 0.9, "model.dropout": 0.1}
    compare(trainhost, tiny.CONFIG, ADAMW | DEEP | changes, {"data": 3, "zero": zero})


@pytest.mark.parametrize(
    "mesh",
    [
        {"data": 4, "zero": 1},
        {"data": 4, "zero": 2},
        {"data": 2, "context": 2, "tensor": 2, "zero": 3},
    ],
    ids=meshes.label,
)
def test_zero_may_shard_within_groups_of_ranks(trainhost, mesh):
    changes = ADAMW | DEEP | {"health.sanity_checks": True, "train.steps": 6}
    alone = meshes.train(trainhost, tiny.CONFIG, changes, {})
    # The run goes on from a checkpoint that its own groups have written.
    meshes.train(trainhost, tiny.CONFIG, changes, mesh | {"zero_group": 2}, "--stop-after", 3)
    hybrid = meshes.train(trainhost, tiny.CONFIG, changes, mesh | {"zero_group": 2})
    assert f"ZeRO-{mesh['zero']} in groups of 2" in hybrid.stderr
    meshes.assert_same(hybrid, alone)


@pytest.mark.parametrize("zero, cause", [(0, "needs parallel.zero"), (3, "must divide the 3")])
def test_groups_of_zero_that_make_no_sense_are_refused(trainhost, zero, cause):
    config = trainhost.write("run.toml", f"{tiny.CONFIG}[parallel]\nzero = {zero}\nzero_group = 2")
    assert cause in trainhost("check", config, "--nproc", 3, code=2).stderr


def test_zero_goes_with_tensor_parallelism_and_recomputation(trainhost):
    changes = ADAMW | DEEP | {"model.preset": "llama", "train.recompute": True}
    compare(trainhost, tiny.CONFIG, changes, {"data": 2, "tensor": 2, "zero": 3})


@pytest.mark.parametrize(
    "optimizer, mesh",
    [
        ("muon", {"data": 2, "pipeline": 2}),
        ("muon", {"data": 3, "zero": 1, "bucket_mb": 0.005}),
        ("muon", {"data": 2, "pipeline": 2, "zero": 3}),
        ("adafactor", {"data": 3, "zero": 2}),
        ("adafactor", {"data": 4, "zero": 3, "zero_group": 2}),
    ],
    ids=lambda value: meshes.label(value) if isinstance(value, dict) else value,
)
def test_an_optimizer_of_whole_matrices_gives_the_same_result(trainhost, optimizer, mesh):
    changes = {"optimizer.plugin": optimizer, "model.bias": False, "train.steps": 4}
    changes |= {"optimizer.lr_scale": {"*.mlp.*": 0.5}}
    if optimizer == "muon":
        changes["optimizer.eps"] = 1e-4
    alone = meshes.train(trainhost, tiny.CONFIG, changes, {})
    # The owners of the state both write it and read it.
    meshes.train(trainhost, tiny.CONFIG, changes, mesh, "--stop-after", 2)
    divided = meshes.train(trainhost, tiny.CONFIG, changes, mesh)
    meshes.assert_same(divided, alone)
    state = divided.weights(stem="optimizer")
    assert tiny.largest_difference(alone.weights(stem="optimizer"), state) < 1e-4


def test_embedding_shortcuts_cross_stages_and_recomputed_blocks(trainhost):
    changes = SGD | DEEP | {"model.embedding_shortcuts": True, "train.recompute": True}
    alone = compare(trainhost, tiny.CONFIG, changes, {"pipeline": 2, "tensor": 2})
    assert abs(alone.weights()["decoder.layers.3.shortcut.weight"]).max() > 1e-3


@pytest.mark.parametrize("mesh", [{"data": 2, "zero": 3}, {"pipeline": 3}], ids=meshes.label)
def test_frozen_blocks_stay_as_they_are(trainhost, mesh):
    frozen = ["decoder.tokens", "decoder.positions", "decoder.layers.0", "decoder.layers.1"]
    compare(trainhost, tiny.CONFIG, SGD | DEEP | {"model.freeze": frozen}, mesh)


@pytest.mark.parametrize(
    "mesh",
    [{"data": 3}, {"data": 2, "zero": 2}, {"data": 3, "zero": 3}, {"pipeline": 2, "tensor": 2}],
    ids=meshes.label,
)
def test_every_task_runs(trainhost, mesh):
    """With two records a step, a rank has none, and each task leaves some parameters unused."""
    model = {"plugin": "transformer", "dropout": 0.1, "layers": 2, "layer_drop": 0.3}
    tasks = {
        name: task | {"batch_size": 2, "eval": {"max_examples": 5}}
        for name, task in test_mixing.TASKS.items()
    }
    tasks["translation"]["eval"] |= {"beam": 2, "samples": 2}
    train = {"steps": 4, "update": "per_task", "log_every": 1}
    config = toys.config(model, test_mixing.all_data(trainhost), tasks, 4, train=train)
    alone = compare(trainhost, config, {"optimizer.eps": 1e-3, "optimizer.weight_decay": 0.1}, mesh)

    divided = trainhost.path / "runs" / meshes.label(mesh)
    written = list(alone.path.glob("hypotheses/*/*"))
    assert written
    for file in written:
        assert (divided / file.relative_to(alone.path)).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("count", [1, 10])
def test_evaluation_counts_each_example_once(trainhost, count):
    trainhost.write("valid.txt", tiny.sentences(count, seed=2))
    run = compare(
        trainhost, tiny.CONFIG, SGD | UNEQUAL | {"train.steps": 1}, {"data": 2}, {"data": 3}
    )
    assert run.last("valid/clm/examples") == count
    scores = json.loads(trainhost("eval", run, "--nproc", 3, "--set", "parallel.data=3").stdout)
    assert scores["valid/clm/examples"] == count
    assert scores["valid/clm/loss"] == pytest.approx(run.last("valid/clm/loss"), abs=1e-5)


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_each_example_comes_once_in_an_epoch(trainhost, ranks):
    for file in range(5):
        trainhost.write(f"part{file}.txt", "".join(f"{n}\n" for n in range(file, 101, 5)))
    changes = {"data.lines.train": "part*.txt", "task.scripted.batch_size": 7, "train.steps": 29}
    run = meshes.train(trainhost, tiny.SCRIPTED, changes, {"data": ranks})
    lines = (run.path / "outputs/scripted.jsonl").read_text().splitlines()
    seen = [int(json.loads(line)) for line in lines]
    assert sorted(seen[:101]) == sorted(seen[101:202]) == list(range(101))
    assert seen[:101] != seen[101:202]


@pytest.mark.parametrize("zero", [0, 3])
def test_a_rank_may_have_no_target_token(trainhost, zero):
    trainhost.write("train.txt", "x has no label\ny has labels\n")
    changes = SGD | {"task.scripted.batch_size": 2, "task.scripted.unlabelled_start": "x"}
    compare(trainhost, tiny.SCRIPTED, changes, {"data": 2, "zero": zero})


def test_a_step_that_is_not_finite_on_one_rank_is_skipped_on_all(trainhost):
    changes = SGD | {"task.scripted.nan_at": 3}
    alone = meshes.train(trainhost, tiny.SCRIPTED, changes, {})
    changes["task.scripted.only_on_rank"] = "1"
    run = meshes.train(trainhost, tiny.SCRIPTED, changes, {"data": 2, "zero": 1})
    assert "step 3" in run.stderr
    meshes.assert_same(run, alone)


@pytest.mark.parametrize(
    "changes, ranks, cause",
    [
        ({"parallel.tensor": 2}, 3, "a multiple of 2 ranks, but the run has 3"),
        ({"parallel.data": 2}, 1, "--nproc 2"),
        ({"parallel.data": -1, "parallel.tensor": -1}, 2, "only one axis"),
        ({"parallel.pipeline": 0}, 1, "parallel.pipeline"),
        ({"parallel.pipeline": 5}, 5, "more than the 4 blocks"),
        ({"parallel.zero": 1, "optimizer.plugin": "counting"}, 2, "outside its slots"),
        ({"optimizer.lr_scale": {"*": 2}, "optimizer.plugin": "counting"}, 1, "outside its slots"),
        ({"parallel.tensor": -1, "optimizer.plugin": "adafactor"}, 2, "parallel.tensor"),
        ({"parallel.context": 2}, 2, "its own loss"),
        ({"task.scripted.coupled": True}, 2, "couples"),
        ({"run.device": "cuda"}, 1, "run.device"),
    ],
)
def test_what_cannot_work_is_refused_once_by_name(trainhost, changes, ranks, cause):
    trainhost.env["CUDA_VISIBLE_DEVICES"] = ""
    run = trainhost.train(tiny.SCRIPTED, {"run.device": "cpu"} | changes, "--nproc", ranks, code=2)
    assert run.stderr.count("error:") == 1 and cause in run.stderr
    assert not run.path.exists()


def test_check_and_dry_run_take_a_mesh(trainhost):
    trainhost.env["CUDA_VISIBLE_DEVICES"] = ""
    config = trainhost.write("mesh.toml", tiny.CONFIG + "[parallel]\npipeline = 2\nzero = 3\n")
    assert "4 ranks: pipeline 2 x data 2, ZeRO-3" in trainhost("check", config, "--nproc", 4).stdout
    before = set(trainhost.path.iterdir())
    assert "dry run passed" in trainhost("run", config, "--nproc", 4, "--dry-run").stderr
    assert set(trainhost.path.iterdir()) == before
