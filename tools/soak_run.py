"""Kills a run again and again, and checks that it ends bit for bit as an unbroken one does.

Each SIGKILL hits the launcher, one rank or all of them, either during start-up or shortly after a
random step. The config must save checkpoints as it goes.
"""

import argparse
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("TRAINHOST_BUILD_DIR", ROOT / "build")) / "bin/trainhost"


@dataclass(frozen=True)
class Run:
    folder: Path
    arguments: list[str]

    def start(self) -> subprocess.Popen[str]:
        command = [str(BINARY), "run", *self.arguments, f"--set=run.dir={self.folder}"]
        command.append("--set=train.log_every=1")
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)

    def finish(self) -> None:
        process = self.start()
        messages = process.communicate()[1]
        if process.returncode != 0:
            sys.exit(f"{messages}soak: the run exited with {process.returncode}")

    def results(self) -> dict[str, object]:
        """The last checkpoint's files, and the logs without what depends on the clock."""
        last = max(self.folder.glob("checkpoints/step-????????"))
        files = [*last.glob("*.safetensors"), *last.glob("*.state")]
        files += self.folder.glob("samples.jsonl")
        timing_names = "time", "speed/", "monitor/"
        log = [
            {
                name: value
                for name, value in json.loads(line).items()
                if not name.startswith(timing_names)
            }
            for line in (self.folder / "metrics.jsonl").read_text().splitlines()
        ]
        return {"metrics.jsonl": log} | {file.name: file.read_bytes() for file in files}


def wait_for_step(process: subprocess.Popen[str], step: int) -> None:
    assert process.stderr
    messages = ""
    for line in process.stderr:
        messages += line
        if "damaged" in line:
            break
        logged = re.match(r"step +([\d,]+)", line)
        if logged and int(logged[1].replace(",", "")) >= step:
            return
    kill(process, -process.pid)
    sys.exit(f"{messages}soak: the run did not get well to step {step}")


def kill(process: subprocess.Popen[str], victim: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(victim, signal.SIGKILL)
    # The pipe closes when the last rank has gone.
    messages = process.communicate(timeout=60)[1]
    if process.returncode in (0, 2):
        sys.exit(f"{messages}soak: the run exited with {process.returncode} before it was killed")


def choose_victim(process: subprocess.Popen[str], rng: random.Random) -> tuple[str, int]:
    victims = [("the launcher", process.pid), ("all", -process.pid)]
    ranks = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return rng.choice(victims + [("one rank", int(rank)) for rank in ranks])


def kill_repeatedly(run: Run, unbroken: Run, kills: int, rng: random.Random) -> Counter[str]:
    """Returns how many kills hit each kind of process, and each phase of the run."""
    status = json.loads((unbroken.folder / "status.json").read_text())
    start_seconds = status["seconds"]["starting"]
    step_seconds = (sum(status["seconds"].values()) - start_seconds) / status["step"]
    counts_by_kind: Counter[str] = Counter()
    # No kill falls in the last fifth of the steps, or the run could end before it.
    for step in sorted(rng.choices(range(1, status["step"] * 4 // 5 + 2), k=kills)):
        process = run.start()
        if rng.random() < 0.2:
            time.sleep(rng.uniform(0, start_seconds))
            counts_by_kind["in start-up"] += 1
        else:
            wait_for_step(process, step)
            time.sleep(rng.uniform(0, 2 * step_seconds))
        name, victim = choose_victim(process, rng)
        kill(process, victim)
        counts_by_kind[f"of {name}"] += 1
        counts_by_kind["in a save"] += any(run.folder.glob("checkpoints/.*.partial"))
    return counts_by_kind


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/soak", description=__doc__)
    parser.add_argument("config", nargs="?", default=str(ROOT / "configs/soak.toml"))
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--nproc", type=int, default=2)
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    arguments = [args.config, f"--nproc={args.nproc}", *(f"--set={each}" for each in args.set)]

    with tempfile.TemporaryDirectory() as folder:
        unbroken, broken = (Run(Path(folder, name), arguments) for name in ("unbroken", "broken"))
        unbroken.finish()
        counts_by_kind = kill_repeatedly(broken, unbroken, args.kills, random.Random(args.seed))
        broken.finish()
        expected, found = unbroken.results(), broken.results()
    counts = ", ".join(f"{count} {kind}" for kind, count in sorted(counts_by_kind.items()))
    print(f"seed {args.seed}, {args.kills} kills: {counts}")
    if differing := [name for name in expected | found if expected.get(name) != found.get(name)]:
        sys.exit(f"soak: these differ from the unbroken run's: {', '.join(differing)}")
    print(f"the same, bit for bit: {', '.join(sorted(expected))}")


if __name__ == "__main__":
    main()
