"""The models compute what PyTorch computes from the same weights."""

import pytest
import torch
import torch.nn.functional as F
from plugins.models.forms import FORMS
from plugins.models.probing import (
    assert_close,
    assert_same_training,
    decay_groups,
    labelled_logits,
    probe,
    tensors,
)


@pytest.mark.parametrize("form", FORMS)
def test_logits_loss_and_every_gradient(trainhost, form):
    model, examples, reference = FORMS[form]
    run = probe(trainhost, model, examples, {"task.probe.smoothing": 0.1})

    weights = tensors(run, 1)
    logits, labels = labelled_logits(reference, weights, examples)
    loss = F.cross_entropy(logits, labels, label_smoothing=0.1)
    loss.backward()
    assert_close(run.report["logits"], logits, "logits")
    assert_close(run.report["log_probs"], -F.cross_entropy(logits, labels, reduction="none"), "log")
    assert_close(run.series("train/loss")[2], loss, "loss")
    for name, revealed in run.weights(2).items():
        gradient = weights[name].grad
        if gradient is None:
            assert (revealed == weights[name].detach().numpy()).all(), f"{name} was touched"
        else:
            # Small gradients are held to a share of their size.
            scale = gradient.abs().max().clamp(0.01, 1).item()
            assert_close(revealed / scale, gradient / scale, name)


@pytest.mark.parametrize("form", ["gpt2", "neox", "llama"])
def test_ten_adamw_steps(trainhost, form):
    options = {
        "plugin": "adamw",
        "betas": [0.9, 0.99],
        "eps": 1e-6,
        "weight_decay": 0.1,
        "lr": 1e-3,
    }
    assert_same_training(
        trainhost,
        FORMS[form],
        {f"optimizer.{key}": value for key, value in options.items()},
        lambda weights: [torch.optim.AdamW(decay_groups(weights, 0.1), 1e-3, (0.9, 0.99), 1e-6)],
    )


@pytest.mark.parametrize(
    "form", ["gpt", "llama", "transformer", "xlm", "xlm-decoder-alone", "shortcuts"]
)
def test_cached_beams_score_as_a_full_pass_does(trainhost, form):
    model, examples, reference = FORMS[form]
    run = probe(trainhost, model, examples, {"task.probe.beam": 3})

    weights = tensors(run, 1)
    for (*source, prompt), beams in zip(examples, run.report["beams"], strict=True):
        assert len({tuple(beam["tokens"]) for beam in beams}) == 3
        for beam in beams:
            whole = prompt | {"tokens": prompt["tokens"] + beam["tokens"][:-1]}
            whole["languages"] = prompt["languages"][-1:] * len(whole["tokens"])
            logits = reference(weights, *source, whole)[len(prompt["tokens"]) - 1 :]
            log_probs = -F.cross_entropy(logits, torch.tensor(beam["tokens"]), reduction="none")
            assert_close(beam["log_probs"], log_probs, "log-probabilities")
            assert_close(beam["score"], log_probs.sum(), "score")


def test_a_task_s_stop_string_ends_a_beam(trainhost):
    model, examples, _ = FORMS["gpt"]

    def texts(changes):
        run = probe(trainhost, model, examples, changes | {"task.probe.beam": 1}, str(len(changes)))
        return [(beam["tokens"], beam["stopped"]) for (beam,) in run.report["beams"]]

    whole = texts({})
    stop = next(token for tokens, _ in whole for token in tokens[:-1] if 32 < token < 127)
    cut = [
        (each[: each.index(stop) + 1], True) if stop in each else (each, False) for each, _ in whole
    ]
    assert texts({"task.probe.stop": chr(stop)}) == cut
