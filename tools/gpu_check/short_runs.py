"""The stage `runs`: a few steps of each kind on the GPU, against the same on the CPU."""

import json
import random
from functools import partial

from checks import run_checks
from workspace import BINARY, DEVICE, Settings, Workspace, require, set_flags

ON_CPU: Settings = {"run.device": "cpu", "train.precision": "fp32"}
BF16: Settings = {"train.precision": "bf16"}
LLAMA: Settings = {"model.preset": "llama", "model.kv_heads": 1}


def as_on_the_cpu(settings: Settings, tolerance: float, workspace: Workspace) -> None:
    expected = workspace.train("cpu", {**settings, **ON_CPU})
    require(expected[-1] < 0.8 * expected[0], "the model learns too little to show a mistake")
    workspace.compare(workspace.train("gpu", settings), expected, tolerance)


def graphs(settings: Settings, workspace: Workspace) -> None:
    expected = workspace.train("plain", settings)
    losses = workspace.train("graphs", {**settings, "train.cuda_graphs": True})
    require("recorded a pass" in workspace.logged(), "no graph was recorded")
    workspace.compare(losses, expected, 5e-3)


def graphs_of_varying_lengths(workspace: Workspace) -> None:
    dice, words = random.Random(1), ["a", "cat", "sees", "the", "quick", "bird"]
    lines = (" ".join(dice.choices(words, k=dice.randint(4, 9))) + "\n" for _ in range(200))
    path = workspace.folder / "lines.txt"
    path.write_text("".join(lines))
    documents = {"data.tales.train": str(path), "task.clm.packing": "documents"}
    graphs({**BF16, **documents, "train.steps": 30}, workspace)


def attention_dropout(workspace: Workspace) -> None:
    """The library draws its own masks, so the losses are only near those of the CPU's."""
    settings = {**BF16, "model.attention_dropout": 0.1, "run.deterministic": False}
    losses = workspace.train("gpu", settings)
    workspace.compare(losses, workspace.train("cpu", {**settings, **ON_CPU}), 1e-2)
    require(losses[0] != workspace.train("none", BF16)[0], "nothing was dropped")


def generation(settings: Settings, tolerance: float, workspace: Workspace) -> None:
    workspace.train("run", {**LLAMA, **ON_CPU, "train.steps": 60})

    def generate(where: Settings, *flags: str) -> list[float]:
        """The log-probabilities of the answer's tokens."""
        flags += "--prompt=Once upon a", "--max-tokens=12", "--jsonl", "--logprobs"
        printed = workspace.execute(BINARY, "generate", "run", *set_flags(where), *flags)
        (answer,) = (json.loads(line) for line in printed.splitlines() if line.startswith("{"))
        return list(answer["logprobs"])

    on_gpu = {**settings, "run.device": DEVICE}
    for flags in [], ["--beam=3"]:
        own, expected = sum(generate(on_gpu, *flags)), sum(generate(ON_CPU, *flags))
        workspace.compare([own], [expected], tolerance)
    samples = [generate(on_gpu, "--top-p=0.9", f"--seed={seed}") for seed in (1, 2)]
    require(samples[0] != samples[1], "two seeds give the same sample")


def resume(workspace: Workspace) -> None:
    settings = {**BF16, "model.dropout": 0.1, "run.deterministic": True, "checkpoint.every": 3}
    expected = workspace.train("whole", settings)
    workspace.train("broken", settings, "--stop-after=5")
    workspace.compare(workspace.train("broken", settings), expected, 0)
    whole, broken = (
        max(workspace.folder.glob(f"{name}/checkpoints/step-*/model.safetensors")).read_bytes()
        for name in ("whole", "broken")
    )
    require(whole == broken, "the weights differ from those of an unbroken run")


if __name__ == "__main__":
    run_checks(
        {
            "fp32": partial(as_on_the_cpu, {}, 1e-3),
            "bf16": partial(as_on_the_cpu, BF16, 5e-3),
            "bf16 Llama": partial(as_on_the_cpu, {**BF16, **LLAMA}, 5e-3),
            "fp16": partial(as_on_the_cpu, {"train.precision": "fp16"}, 5e-3),
            "graphs": partial(graphs, BF16),
            "graphs of varying lengths": graphs_of_varying_lengths,
            "dropout": partial(as_on_the_cpu, {**BF16, "model.dropout": 0.1}, 5e-3),
            "attention dropout": attention_dropout,
            "generation": partial(generation, {}, 1e-3),
            "generation in bf16": partial(generation, BF16, 5e-2),
            "resume": resume,
        }
    )
