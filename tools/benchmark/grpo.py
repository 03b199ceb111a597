"""Times a step of GRPO on SmolLM2, in trainhost and in TRL, in alternation.

A step samples 8 completions for each of 4 problems of SVAMP, scores them and makes one update. The
reward is a hash of the completion, so that no group is tied and every sample is trained on. Each
trainer draws its own samples, so the table also gives their mean length.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean

from rounds import alternate, duration, print_heading, print_row, ratio
from running import BINARY, corpus, execute, hub_model, run_script, set_flags

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS, SAMPLES, MAX_TOKENS = 4, 8, 64
REWARD = """
import json, sys, zlib
for line in sys.stdin:
    print(zlib.crc32(json.loads(line)["completion"].encode()) / 2**32)
"""


@dataclass
class Result:
    step_seconds: float
    completion_tokens: float
    peak_bytes: float


def write_prompts(path: Path) -> None:
    problems = json.loads((corpus("svamp") / "SVAMP.json").read_text())[:PROMPTS]
    path.write_text(json.dumps([{"prompt": f"{p['Body']} {p['Question']}"} for p in problems]))


def run_trainhost(prompts: Path, steps: int, lora_rank: int) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        config, run = Path(scratch) / "exp.toml", Path(scratch) / "run"
        config.write_text("[task.grpo]\n")
        reward = Path(scratch) / "reward.py"
        reward.write_text(REWARD)
        settings = {
            "run.dir": run,
            "data.prompts.train": prompts,
            "model.init": f"hf:{MODEL}",
            "model.lora_rank": lora_rank,
            "task.grpo.batch_size": PROMPTS,
            "task.grpo.samples": SAMPLES,
            "task.grpo.max_tokens": MAX_TOKENS,
            "reward.command.command": f"{sys.executable} {reward}",
            "train.steps": steps + 1,
            "train.log_every": 1,
        }
        _, peak_bytes = execute(BINARY, "run", config, *set_flags(settings))
        lines = list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))[1:]
    return Result(
        mean(line["speed/step_seconds"] for line in lines),
        mean(line["train/grpo/completion_tokens"] for line in lines),
        peak_bytes,
    )


def run_trl(prompts: Path, steps: int, lora_rank: int, *flags: str) -> Result:
    sizes = steps, lora_rank, SAMPLES, MAX_TOKENS
    output, peak_bytes = run_script("grpo_peer.py", MODEL, prompts, *sizes, *flags)
    seconds, tokens = json.loads(output.splitlines()[-1])
    return Result(seconds, tokens, peak_bytes)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench grpo", description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=2, help="timed, after one that is not")
    parser.add_argument("--lora-rank", type=int, default=0, help="by default all weights train")
    parser.add_argument("--bf16", action="store_true", help="also TRL in bf16, for a CPU with it")
    args = parser.parse_args()
    hub_model(MODEL)
    with tempfile.TemporaryDirectory() as scratch:
        write_prompts(prompts := Path(scratch) / "prompts.json")
        sizes = prompts, args.steps, args.lora_rank
        contenders = {
            "trainhost": partial(run_trainhost, *sizes),
            "TRL, in fp32": partial(run_trl, *sizes, "--fp32"),
        }
        if args.bf16:
            contenders["TRL, in bf16"] = partial(run_trl, *sizes)
        results = alternate("grpo", contenders, args.rounds)

    print_heading("Trainer", "Step", "Over ours", "Tokens in a sample", "Memory")
    ours = [each.step_seconds for each in results["trainhost"]]
    for name, rounds in results.items():
        seconds = [each.step_seconds for each in rounds]
        print_row(
            name,
            duration(seconds),
            ratio(seconds, ours),
            f"{mean(each.completion_tokens for each in rounds):.1f}",
            f"{max(each.peak_bytes for each in rounds) / 1e9:.2f} GB",
        )


if __name__ == "__main__":
    main()
