"""Running the binaries under test, as main.py describes them in the environment."""

import json
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

BUILD = Path(os.environ["TRAINHOST_BUILD_DIR"])
IS_SIMULATED = os.environ["TRAINHOST_TEST_DEVICE"] == "simulated"
DEVICE = "cuda" if IS_SIMULATED else os.environ["TRAINHOST_TEST_DEVICE"]
GPU_COUNT = int(os.environ["TRAINHOST_TEST_MAX_RANKS"])
BINARY = BUILD / ("tests/simulated_gpu/bin" if IS_SIMULATED else "bin") / "trainhost"
CONFIG = Path(__file__).resolve().with_name("short_run.toml")

Settings = Mapping[str, str | float]
# The environment variables of each rank.
Ranks = Sequence[Mapping[str, str]]
ALONE: Ranks = ({},)


class Failure(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def set_flags(settings: Settings) -> list[str]:
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


class Workspace:
    """One check's folder, with a log of its commands and their messages."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.log = folder, folder / "log"
        self.log.touch()

    def note(self, text: str) -> None:
        with self.log.open("a") as log:
            print(text, file=log)

    def logged(self) -> str:
        return self.log.read_text(errors="replace")

    def execute(self, *command: str | Path, ranks: Ranks = ALONE) -> str:
        """Runs the command once for each rank, all at once. Returns what they print."""
        self.note(f"$ {shlex.join(map(str, command))}")
        # Checks run side by side, and idle threads that spin would starve the others.
        env = os.environ | {"OMP_WAIT_POLICY": "passive"}
        env |= dict.fromkeys(("XDG_CACHE_HOME", "XDG_STATE_HOME"), str(self.folder))
        with self.log.open("a") as log:
            before = log.tell()
            processes = [
                subprocess.Popen(
                    command, cwd=self.folder, env={**env, **own}, stdout=log, stderr=log
                )
                for own in ranks
            ]
            codes = [process.wait() for process in processes]
        require(not any(codes), f"{Path(command[0]).name} exited with {max(codes, key=abs)}")
        return self.log.read_bytes()[before:].decode(errors="replace")

    def train(
        self, name: str, settings: Settings, *flags: str, ranks: Ranks = ALONE
    ) -> list[float]:
        """Runs short_run.toml into the folder `name`. Returns the losses, validation's last."""
        settings = {"run.dir": name, "run.device": DEVICE, **settings}
        self.execute(BINARY, "run", CONFIG, *set_flags(settings), *flags, ranks=ranks)
        lines = (self.folder / name / "metrics.jsonl").read_text().splitlines()
        rows = [json.loads(line) for line in lines]
        losses = [
            row[key] for row in rows for key in ("train/loss", "valid/clm/loss") if key in row
        ]
        require(losses and None not in losses, f"the losses are missing or not finite: {losses}")
        return losses

    def compare(self, losses: list[float], expected: list[float], tolerance: float) -> None:
        worst = max(abs(own / other - 1) for own, other in zip(losses, expected, strict=True))
        self.note(f"The losses differ by at most {worst:.1e} of their size")
        require(worst <= tolerance, f"the losses differ by {worst:.1e}, more than {tolerance:.0e}")
