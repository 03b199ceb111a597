"""16-bit computation, recomputation and recorded passes."""

import numpy as np
import pytest
import tiny

WINDOWS = {"task.clm.length": 16}


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_16_bits_stay_near_fp32(trainhost, precision):
    exact = trainhost.train(tiny.CONFIG, name="exact").series("train/loss")
    rounded = trainhost.train(tiny.CONFIG, {"train.precision": precision, "train.steps": 20})
    assert rounded.series("train/loss")[1] != exact[1]
    assert rounded.series("train/loss")[1] == pytest.approx(exact[1], abs=0.01)
    assert rounded.last("train/loss") < exact[10] + 0.1
    assert {array.dtype for array in rounded.weights().values()} == {np.dtype("float32")}


def test_updates_far_below_bf16_s_resolution_add_up(trainhost):
    start = trainhost.train(tiny.CONFIG, {"train.steps": 0}, name="start").weights()
    changes = {"train.precision": "bf16", "train.steps": 100, "optimizer.lr": 1e-5}
    for name, weight in trainhost.train(tiny.CONFIG, changes).weights().items():
        assert np.abs(weight - start[name]).max() > 5e-5, name


def test_the_longest_rule_sets_a_parameter_s_precision(trainhost):
    def weights(name, precision, rules):
        changes = {"train.precision": precision, "train.precision_rules": rules}
        return trainhost.train(tiny.CONFIG, changes, name=name).weights()

    exact = weights("exact", "fp32", {})
    tiny.assert_bit_equal(weights("undone", "bf16", {"*": "fp16", "decoder": "fp32"}), exact)
    assert tiny.largest_difference(weights("mixed", "fp32", {"*.mlp.*": "bf16"}), exact) > 0
    for rules, cause in ({"absent": "fp32"}, "matches no parameter"), ({"*": "int8"}, "int8"):
        assert cause in trainhost.refuses(tiny.CONFIG, {"train.precision_rules": rules})


def test_the_loss_scale_falls_until_nothing_overflows_and_resumes(trainhost):
    changes = {"train.precision": "fp16", "task.clm.weight": 1000.0, "train.steps": 20}
    whole = trainhost.train(tiny.CONFIG, changes, name="whole")
    scales = whole.series("train/loss_scale")
    assert scales[1] == 32768 and scales[2] == 16384 and scales[19] == scales[20] > 1
    assert 1 not in whole.series("train/grad_norm") and 20 in whole.series("train/grad_norm")
    assert "not finite" not in whole.stderr

    trainhost.train(tiny.CONFIG, changes, "--stop-after", 3)
    tiny.assert_bit_equal(trainhost.train(tiny.CONFIG, changes).weights(), whole.weights())


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_recomputation_changes_nothing(trainhost, precision):
    changes = {"model.dropout": 0.1, "train.precision": precision}
    kept = trainhost.train(tiny.CONFIG, changes, name="kept")
    again = trainhost.train(tiny.CONFIG, changes | {"train.recompute": True})
    tiny.assert_bit_equal(again.weights(), kept.weights())


def test_recorded_passes_train_on_each_step_s_own_tokens(trainhost):
    changes = WINDOWS | {"train.micro_batch_tokens": 48}
    plain = trainhost.train(tiny.CONFIG, changes, name="plain")
    recorded = trainhost.train(tiny.CONFIG, changes | {"train.cuda_graphs": True})
    assert recorded.stderr.count("recorded a pass") == 2
    tiny.assert_bit_equal(recorded.weights(), plain.weights())
    assert tiny.timeless(recorded) == tiny.timeless(plain)


@pytest.mark.parametrize(
    "config, changes",
    [
        (tiny.CONFIG, {"task.clm.packing": "documents", "task.clm.weight": [[0, 1.0], [30, 0.5]]}),
        (tiny.CONFIG.replace("clm", "mlm"), {"model.plugin": "bert"}),
    ],
    ids=["lengths and weights", "labels"],
)
def test_padding_for_recorded_passes_changes_only_the_rounding(trainhost, config, changes):
    changes = changes | {"optimizer.plugin": "sgd", "optimizer.lr": 0.1, "train.steps": 30}
    plain = trainhost.train(config, changes, name="plain")
    changes["train.cuda_graphs"] = True
    recorded = trainhost.train(config, changes, name="recorded")
    assert "recorded a pass" in recorded.stderr
    assert recorded.series("train/loss") == pytest.approx(plain.series("train/loss"), rel=1e-5)
    assert tiny.largest_difference(recorded.weights(), plain.weights()) < 1e-5

    # A resumed run has no graphs yet.
    trainhost.train(config, changes, "--stop-after", 20)
    tiny.assert_bit_equal(trainhost.train(config, changes).weights(), recorded.weights())


@pytest.mark.parametrize(
    "config, changes, cause",
    [(tiny.CONFIG, {"model.dropout": 0.1}, "dropout"), (tiny.SCRIPTED, {}, "its own loss")],
    ids=["dropout", "own loss"],
)
def test_passes_that_cannot_be_replayed_are_refused(trainhost, config, changes, cause):
    assert cause in trainhost.refuses(config, changes | {"train.cuda_graphs": True})
