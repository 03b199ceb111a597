"""The models that are timed on a GPU, and how trainhost and PyTorch each train them."""

import json
import os
import random
import struct
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib
from gpu_measures import UNTIMED_STEPS, memory_bytes, print_profile
from running import HERE, ROOT, set_flags

MODEL_SIZES = "layers", "heads", "kv_heads", "width", "ffn", "context"
TINY = {"layers": 2, "heads": 2, "width": 128, "ffn": 256, "context": 128}
TINY |= {"vocab_size": 512, "batch_size": 1}


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Measurement:
    step_seconds: float
    memory_bytes: int
    # trainhost's count for one step, and its figure for the device's peak rate.
    flops: float | None = None
    peak_flops: float | None = None
    has_wrong_kernel: bool = False


def self_times(events: list[dict[str, Any]]) -> dict[str, tuple[int, float]]:
    """The calls of each operator in a trace, and its microseconds outside other operators."""
    spent: dict[str, tuple[int, float]] = defaultdict(lambda: (0, 0.0))
    open_calls: dict[int, list[dict[str, Any]]] = defaultdict(list)

    def add(name: str, calls: int, microseconds: float) -> None:
        spent[name] = spent[name][0] + calls, spent[name][1] + microseconds

    for event in sorted(events, key=lambda each: (each["ts"], -each["dur"])):
        if event["cat"] != "operator":
            continue
        stack = open_calls[event["tid"]]
        while stack and stack[-1]["ts"] + stack[-1]["dur"] <= event["ts"]:
            stack.pop()
        if stack:
            add(stack[-1]["name"], 0, -event["dur"])
        add(event["name"], 1, event["dur"])
        stack.append(event)
    return spent


class Workload:
    """One config of configs/bench, on random tokens."""

    def __init__(self, name: str, steps: int, binary: Path, device: str, is_tiny: bool) -> None:
        self.config = ROOT / f"configs/bench/{name}.toml"
        self.steps, self.binary, self.device = UNTIMED_STEPS if is_tiny else steps, binary, device
        self.is_on_gpu = device == "cuda" and not is_tiny
        tables = tomllib.loads(self.config.read_text())
        self.is_llama = tables["model"]["preset"] == "llama"
        self.sizes: dict[str, int] = {key: tables["model"][key] for key in MODEL_SIZES}
        self.sizes["vocab_size"] = tables["data"]["corpus"]["vocab_size"]
        self.sizes["batch_size"] = tables["task"]["clm"]["batch_size"]
        if is_tiny:
            self.sizes |= TINY | {"kv_heads": 1 if self.is_llama else TINY["heads"]}
        self.tokens = self.sizes["batch_size"] * self.sizes["context"]

    @contextmanager
    def running(
        self, settings: Mapping[str, object], steps: int, env: Mapping[str, str]
    ) -> Iterator[tuple[int, Path]]:
        """Gives trainhost's process id and folder, once it has logged so many steps.

        It is then killed, since saving a large model would take longer than training it did.
        """
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            tokens = random.Random(1).choices(range(self.sizes["vocab_size"]), k=1_000_000)
            (folder / "train.bin").write_bytes(struct.pack(f"<{len(tokens)}H", *tokens))
            settings = {
                **{f"model.{key}": self.sizes[key] for key in MODEL_SIZES},
                "data.corpus.train": folder / "train.bin",
                "data.corpus.vocab_size": self.sizes["vocab_size"],
                "task.clm.batch_size": self.sizes["batch_size"],
                "run.dir": folder / "run",
                "run.device": self.device,
                "train.steps": 10**6,
                "train.log_every": min(steps, UNTIMED_STEPS),
                **settings,
            }
            command = [str(self.binary), "run", str(self.config), *set_flags(settings)]
            messages, metrics = folder / "messages", folder / "run/metrics.jsonl"
            with (
                messages.open("w") as sink,
                messages.open(errors="replace") as source,
                subprocess.Popen(command, env={**os.environ, **env}, stderr=sink) as process,
            ):
                try:
                    while not (metrics.exists() and steps in logged_steps(folder)):
                        print(source.read(), end="", flush=True)
                        if process.poll() is not None:
                            raise Failure(f"trainhost exited with {process.returncode}")
                        time.sleep(0.1)
                    yield process.pid, folder
                finally:
                    process.kill()
                    print(source.read(), end="", flush=True)

    def time_trainhost(self, settings: Mapping[str, object]) -> Measurement:
        steps = UNTIMED_STEPS + self.steps
        with self.running(settings, steps, {}) as (process, folder):
            memory = memory_bytes(process, self.is_on_gpu)
            log = logged_steps(folder)
            messages = (folder / "messages").read_text(errors="replace")
        if any(line["train/loss"] is None for line in log.values()):
            raise Failure("a loss is not finite")
        last = log[steps]
        rate, mfu = last["speed/flops_per_sec"], last.get("speed/mfu")
        return Measurement(
            (last["time"] - log[UNTIMED_STEPS]["time"]) / self.steps,
            memory,
            flops=rate * last["speed/step_seconds"],
            peak_flops=mfu and rate / mfu,
            has_wrong_kernel="differs from its plain form" in messages,
        )

    def profile_trainhost(self) -> None:
        """Each launch waits for its kernel, so that an operator's time on the CPU includes it."""
        settings = {"health.profile_steps": [3]}
        with self.running(settings, 4, {"CUDA_LAUNCH_BLOCKING": "1"}) as (_, folder):
            (trace,) = folder.glob("run/traces/*.json")
            events = json.loads(trace.read_text())["traceEvents"]
        print_profile(self_times(events))

    def time_peer(self, *flags: str) -> Measurement:
        with tempfile.TemporaryDirectory() as scratch:
            shape, result = self.sizes | {"is_llama": self.is_llama}, Path(scratch, "result.json")
            command = [sys.executable, str(HERE / "gpu_peer.py"), json.dumps(shape), str(result)]
            command += [f"--steps={self.steps}", f"--device={self.device}", *flags]
            code = subprocess.run(command).returncode
            if code != 0:
                measured = f", after it measured {result.read_text()}" if result.exists() else ""
                raise Failure(f"PyTorch exited with {code}{measured}")
            return Measurement(**json.loads(result.read_text()))


def logged_steps(folder: Path) -> dict[int, dict[str, Any]]:
    *whole_lines, _ = (folder / "run/metrics.jsonl").read_text().split("\n")
    return {line["step"]: line for line in map(json.loads, whole_lines)}
