"""Times steps of TRL's GRPO, each on all the prompts. Prints the mean time and sample length."""

import argparse
import json
import tempfile
import time
import zlib
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from datasets import Dataset  # type: ignore[import-untyped]
from peft import LoraConfig
from transformers import TrainerCallback
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer


class StepClock(TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *arguments: Any, **options: Any) -> None:
        self.ends.append(time.perf_counter())


def reward(completions: list[Any], **columns: Any) -> list[float | None]:
    return [zlib.crc32(each[0]["content"].encode()) / 2**32 for each in completions]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("prompts", type=Path)
    for name in ("steps", "lora_rank", "samples", "max_tokens"):
        parser.add_argument(name, type=int)
    parser.add_argument("--fp32", action="store_true", help="in place of TRL's default, bf16")
    args = parser.parse_args()

    rows = json.loads(args.prompts.read_text())
    turns = [{"prompt": [{"role": "user", "content": row["prompt"]}]} for row in rows]
    lora = LoraConfig(r=args.lora_rank, target_modules="all-linear") if args.lora_rank else None
    clock = StepClock()
    with tempfile.TemporaryDirectory() as scratch:
        config = GRPOConfig(
            scratch,
            max_steps=args.steps + 1,
            per_device_train_batch_size=len(rows) * args.samples,
            num_generations=args.samples,
            max_completion_length=args.max_tokens,
            model_init_kwargs={"dtype": torch.float32},
            bf16=not args.fp32,
            # It is on by default, and would trade time for memory.
            gradient_checkpointing=False,
            use_cpu=True,
            logging_steps=1,
            save_strategy="no",
        )
        data = Dataset.from_list(turns)
        trainer = GRPOTrainer(args.model, reward, config, data, callbacks=[clock], peft_config=lora)
        trainer.train()
    name = "completions/mean_length"
    lengths = [line[name] for line in trainer.state.log_history if name in line]
    print(json.dumps([(clock.ends[-1] - clock.ends[0]) / args.steps, mean(lengths[1:])]))


if __name__ == "__main__":
    main()
