"""Runs stages one after another, each within a time limit, whatever became of the one before."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

# For a stage that is interrupted to say what it was doing, before it is killed.
GRACE_SECONDS = 4
INTERRUPTS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


@dataclass(frozen=True)
class Stage:
    name: str
    seconds: float
    # It passes if it exits with 0. The last line that it prints goes into the summary.
    command: Sequence[str | Path]


def signal_group(process: subprocess.Popen[bytes], number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Blocking the signals would not do, since a child inherits the mask."""
    received = []
    for number in INTERRUPTS:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for number in INTERRUPTS:
            signal.signal(number, signal.default_int_handler)
    if received:
        raise KeyboardInterrupt


def run_stage(stage: Stage, seconds: float, log: Path, env: Mapping[str, str]) -> str:
    """Returns the verdict. Nothing that the stage started is left to hold the GPU."""
    with ExitStack() as cleanup, log.open("wb") as output:
        try:
            with interrupts_deferred():
                process = subprocess.Popen(
                    stage.command,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=0,
                )
                cleanup.callback(process.wait)
                cleanup.callback(signal_group, process, signal.SIGKILL)
        except OSError as error:
            output.write(f"{error}\n".encode())
            return "FAILED to start"
        try:
            code = process.wait(seconds)
        except subprocess.TimeoutExpired:
            signal_group(process, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            return "FAILED to end in time"
        return "passed" if code == 0 else f"FAILED with exit code {code}"


def last_line(log: Path) -> str:
    text = log.read_text(errors="replace").strip()
    return text.rpartition("\n")[2].strip("= ").replace("|", "/")[:200]


def run_stages(
    stages: Sequence[Stage], folder: Path, env: Mapping[str, str], appendix: Path
) -> bool:
    """Writes NAME.log for each stage, and summary.md. Returns whether all passed.

    A stage also gets the time that those before it left unused. The summary ends with the file
    `appendix` if a stage writes it, and is up to date whenever the check is cut off.
    """
    # A shell's background job ignores SIGINT, and the stages would inherit that.
    for number in INTERRUPTS:
        signal.signal(number, signal.default_int_handler)
    folder.mkdir(parents=True, exist_ok=True)
    rows = {stage.name: "not finished | | " for stage in stages}

    def summarise() -> str:
        text = "| Stage | Result | Seconds | Last line |\n|---|---|---|---|\n"
        text += "".join(f"| {name} | {row} |\n" for name, row in rows.items())
        text += f"\n{appendix.read_text()}" if appendix.exists() else ""
        (folder / "summary.md").write_text(text)
        return text

    verdicts, unused = [], 0.0
    for stage in stages:
        summarise()
        log, limit, begun = folder / f"{stage.name}.log", stage.seconds + unused, time.monotonic()
        verdict = run_stage(stage, limit, log, env)
        taken = time.monotonic() - begun
        unused = max(limit - taken, 0)
        verdicts.append(verdict)
        rows[stage.name] = f"{verdict} | {taken:.0f} | {last_line(log)}"
        print(f"{stage.name}: {verdict}", flush=True)
    print(f"\n{summarise()}\nThe logs are in {folder}", flush=True)
    return all(verdict == "passed" for verdict in verdicts)
