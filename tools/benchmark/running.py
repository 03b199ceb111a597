"""Running trainhost and its peers as child processes.

Nothing that imports this may import torch: the children's peak memory would inherit it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BINARY = Path(os.environ.get("TRAINHOST_BUILD_DIR", ROOT / "build")) / "bin/trainhost"
DATA = ROOT / "data"


def set_flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]


def execute(*command: object, stdin: Path | None = None) -> tuple[str, int]:
    """The command's output and its peak memory. If it fails, so does this program."""
    words = [str(word) for word in command]
    with (
        open(stdin or os.devnull, "rb") as source,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
    ):
        process = subprocess.Popen(words, stdin=source, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            sys.exit(f"{errors.read()}bench: this failed: {' '.join(words)}")
        return output.read(), usage.ru_maxrss * 1024


def time_generate(
    binary: Path, source: Path, first: Sequence[str], batches: Sequence[Sequence[str]], *flags: str
) -> tuple[float, list[Any]]:
    """The time of `generate` on the batches, and its answers. Loading and `first` are not timed."""
    command = [str(binary), "generate", str(source), "--jsonl", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def answer(batch: Sequence[str]) -> list[Any]:
            assert process.stdin and process.stdout
            process.stdin.write("".join(json.dumps(line) + "\n" for line in batch).encode())
            process.stdin.flush()
            return [json.loads(process.stdout.readline()) for _ in batch]

        answer(first)
        begun = time.perf_counter()
        answers = [each for batch in batches for each in answer(batch)]
        return time.perf_counter() - begun, answers


def run_script(name: str, *arguments: object) -> tuple[str, int]:
    return execute(sys.executable, HERE / name, *arguments)


def corpus(name: str) -> Path:
    execute(ROOT / "tools/get-data", name)
    return DATA / name


def hub_model(name: str) -> Path:
    return Path(execute(BINARY, "download", name)[0].strip())
