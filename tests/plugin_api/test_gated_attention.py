"""The example of a new kind of layer, built against an installation and checked by transformers."""

import json
import os
import shutil
import subprocess

import torch
import transformers
from huggingface import pretrained
from huggingface.test_families import save_random
from plugins.models.forms import FORMS
from plugins.models.probing import assert_close, probe

from plugins.models import dividing

RANK, ALPHA = 2, 8


def build(installed, folder):
    project = shutil.copytree(installed / "share/trainhost/examples/gated_attention", folder)
    assert len((project / "gated_attention.cpp").read_text().splitlines()) < 100
    # Without optimisation it compiles sooner.
    env = os.environ | {"CXXFLAGS": "-Wall -Wextra -Werror", "CMAKE_BUILD_TYPE": "None"}
    for arguments in (["-B", "build", f"-DCMAKE_PREFIX_PATH={installed}"], ["--build", "build"]):
        subprocess.run(["cmake", *arguments], cwd=project, env=env, check=True)
    return project / "build/model/gated_attention.so"


def add_adapters_and_gate(llama, weights):
    """Gives transformers' Llama the run's attention adapters, and a gate in its second layer."""

    def update(layer, name):
        module = f"decoder.layers.{layer}.attention.{name}"
        return (
            ALPHA / RANK * torch.tensor(weights[f"{module}.lora_b"] @ weights[f"{module}.lora_a"])
        )

    for index, layer in enumerate(llama.model.layers):
        attention = layer.self_attn
        projections = attention.q_proj, attention.k_proj, attention.v_proj, attention.o_proj
        updates = (update(index, name) for name in ("qkv.query", "qkv.key", "qkv.value", "out"))
        for projection, change in zip(projections, updates, strict=True):
            projection.weight.data += change

    assert update(1, "gate").abs().max() > 0.01
    # The host trains the gate's own weight too, because the pretrained model has none.
    gate = torch.tensor(weights["decoder.layers.1.attention.gate.weight"]) + update(1, "gate")
    inputs = []
    gated = llama.model.layers[1].self_attn
    gated.q_proj.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    gated.o_proj.register_forward_pre_hook(
        lambda _, arguments: arguments[0] * 2 * torch.sigmoid(inputs.pop() @ gate.T)
    )


# It is one test, so that the plugin is compiled once however many workers pytest has.
@torch.no_grad()
def test_a_new_layer_gets_a_pretrained_start_lora_and_the_kv_cache(installed, trainhost):
    library = build(installed, trainhost.path / "project")
    folder = save_random(trainhost, "llama")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    llama = pretrained.load("clm", folder)
    model = {"init": str(folder), "plugin": str(library), "first_gated_layer": 1}
    model |= {"lora_rank": RANK, "lora_alpha": ALPHA, "lora_targets": ["attention"]}
    config = pretrained.experiment(trainhost, folder, "clm", model=model)

    # A pretrained start: the new gate is the identity, and everything else is loaded.
    pretrained.assert_same_logits(trainhost, config, "clm", tokenizer, llama)

    # LoRA: the pretrained weights stay as they are, and the gate gets an adapter too.
    run = trainhost.train(config, {"optimizer.lr": 0.5, "train.steps": 5}, name="lora")
    assert "decoder.layers.0.attention.gate.weight" not in run.weights()
    add_adapters_and_gate(llama, run.weights())
    pretrained.assert_same_logits(trainhost, run, "clm", tokenizer, llama)
    assert "cannot be written for Hugging Face" in trainhost("export", run, "out", code=2).stderr

    # The KV cache: beam search gives the scores of full forward passes.
    inputs, labels = pretrained.inputs_for("clm", tokenizer, llama)
    pretrained.our_logits(trainhost, run, "clm", inputs, labels, {"task.probe.beam": 3})
    (beams,) = json.loads((trainhost.path / "report.json").read_text())["beams"]
    for beam in beams:
        new = torch.tensor(beam["tokens"])
        logits = llama(torch.cat([inputs["input_ids"][0], new[:-1]])[None]).logits[0, -len(new) :]
        score = -torch.nn.functional.cross_entropy(logits, new, reduction="sum")
        assert_close(beam["score"], score, "score")

    # The host could also decode without a cache, so look for the cache's calls in a trace.
    options, examples, _ = FORMS["llama"]
    options = options | {"plugin": str(library)}
    traced = {"task.probe.beam": 2, "health.profile_steps": [2]}
    (trace,) = probe(trainhost, options, examples, traced, name="traced").path.glob("traces/*")
    assert "model 'gated_attention': advance" in trace.read_text()

    dividing.assert_same_training(trainhost, options, examples, tensor=2, context=2)
