"""Drives the trainhost binary as a user would."""

import contextlib
import itertools
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TRAINHOST_BUILD_DIR", ROOT / "build"))
TEST_PLUGINS = BUILD / "tests/plugins"
SIMULATOR = BUILD / "tests/simulated_gpu/bin/trainhost"

# tools/gpu-check sets TRAINHOST_TEST_DEVICE to "cuda", and tools/test to "simulated".
IS_SIMULATED = os.environ.get("TRAINHOST_TEST_DEVICE") == "simulated"
DEVICE = "cuda" if IS_SIMULATED else os.environ.get("TRAINHOST_TEST_DEVICE")
GPU_COUNT = int(os.environ.get("TRAINHOST_TEST_MAX_RANKS", 8))
BINARY = SIMULATOR if IS_SIMULATED else BUILD / "bin/trainhost"
# A GPU computes as exactly as it can.
ON_DEVICE = {"run.device": DEVICE, "run.deterministic": True, "train.tf32": False} if DEVICE else {}
# Below those that the kernel hands out, and by process, so that another worker seldom takes one.
PORTS = itertools.count(10_000 + os.getpid() % 200 * 100)


def free_port():
    while True:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", next(PORTS))) as held:
            return held.getsockname()[1]


def unavailable(reason):
    """Skips a test that lacks its corpus or model. In CI, where nobody reads skips, it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def corpus(name):
    """The folder of a public corpus."""
    for folder in (os.environ.get("TRAINHOST_DATA"), ROOT / "data"):
        if folder and (Path(folder) / name).is_dir():
            return Path(folder).resolve() / name
    unavailable(f"needs the corpus {name}: run tools/get-data {name}, or set TRAINHOST_DATA")


def toml_value(value):
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {toml_value(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def settings(changes):
    """{"train.steps": 5} as --set arguments."""
    changes = ON_DEVICE | (changes or {})
    pairs = (("--set", f"{key}={toml_value(value)}") for key, value in changes.items())
    return [word for pair in pairs for word in pair]


def skip_without_gpus(changes, flags):
    """Skips the test if its run would need more GPUs than there are: one for each rank."""
    ranks = int(flags[flags.index("--nproc") + 1]) if "--nproc" in flags else 1
    if DEVICE == "cuda" and changes.get("run.device") != "cpu" and ranks > GPU_COUNT:
        pytest.skip(f"needs {ranks} GPUs")


class Run:
    """A run folder."""

    def __init__(self, path, stderr=""):
        self.path, self.stderr = path, stderr

    def __fspath__(self):
        return str(self.path)

    @property
    def status(self):
        return json.loads((self.path / "status.json").read_text())["status"]

    @property
    def metrics(self):
        def refuse(constant):
            raise ValueError(f"{constant} is not JSON")

        lines = (self.path / "metrics.jsonl").read_text().splitlines()
        return [json.loads(line, parse_constant=refuse) for line in lines]

    def series(self, name):
        return {line["step"]: line[name] for line in self.metrics if name in line}

    def last(self, name):
        return list(self.series(name).values())[-1]

    @property
    def steps_saved(self):
        return sorted(int(path.name[5:]) for path in self.path.glob("checkpoints/step-????????"))

    def checkpoint(self, step=None):
        return self.path / f"checkpoints/step-{self.steps_saved[-1] if step is None else step:08}"

    def weights(self, step=None, stem="model"):
        """As numpy arrays, by name."""
        from safetensors.numpy import load_file

        files = sorted(self.checkpoint(step).glob(f"{stem}*.safetensors"))
        assert files
        if stem != "optimizer":
            files += self.checkpoint(step).glob("frozen*.safetensors")
        return {name: array for file in files for name, array in load_file(file).items()}


class Workspace:
    """A scratch folder that is the current folder of every command, with a cache of its own."""

    def __init__(self, path):
        self.path, self.binary = path, BINARY
        self.env = os.environ | {
            "XDG_CACHE_HOME": str(path / "cache"),
            "XDG_STATE_HOME": str(path / "state"),
            "TRAINHOST_PLUGIN_PATH": str(TEST_PLUGINS),
            # Tests run side by side, and idle threads that spin would starve the others.
            "OMP_WAIT_POLICY": "passive",
        }
        if IS_SIMULATED:
            self.use_simulator(GPU_COUNT)

    def use_simulator(self, gpus):
        """From now on, commands run on this many simulated GPUs."""
        self.binary = SIMULATOR
        self.env["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(gpus)))

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def start(self, *arguments, **options):
        command = [
            self.binary,
            *(os.fspath(a) if hasattr(a, "__fspath__") else str(a) for a in arguments),
        ]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, cwd=self.path, env=self.env, **pipes | options)

    def __call__(self, *arguments, stdin="", code=0):
        """Runs a command and checks its exit code."""
        with self.start(*arguments) as process:
            try:
                output = process.communicate(
                    stdin.encode() if isinstance(stdin, str) else stdin, timeout=600
                )
            finally:
                process.kill()
        stdout, stderr = (data.decode(errors="surrogateescape") for data in output)
        assert process.returncode == code, f"exit {process.returncode}\n{stderr}"
        return subprocess.CompletedProcess(arguments, code, stdout, stderr)

    def train(self, config, changes=None, *flags, name="run", code=0):
        """Runs a config, given as its text or its path, into the run folder `name`."""
        path = self.write(f"{name}.toml", config) if isinstance(config, str) else config
        changes = {"run.dir": f"runs/{name}"} | (changes or {})
        skip_without_gpus(changes, flags)
        result = self("run", path, *settings(changes), *flags, code=code)
        return Run(self.path / "runs" / name, result.stderr)

    def refuses(self, config, changes=None):
        """Checks that a config is refused with nothing written, and returns the message."""
        run = self.train(config, changes, name="refused", code=2)
        assert not run.path.exists()
        return run.stderr
