"""Trains a LoRA adapter with TRL on rows in Alpaca's form, or scores one with peft."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer


def conversations(path: Path) -> list[dict[str, Any]]:
    """In the form for which TRL puts the loss on the answer alone."""
    rows = []
    for row in json.loads(path.read_text()):
        request = "\n\n".join(filter(None, (row["instruction"], row["input"])))
        prompt = [{"role": "user", "content": request}]
        rows.append(
            {"prompt": prompt, "completion": [{"role": "assistant", "content": row["output"]}]}
        )
    return rows


def train(args: argparse.Namespace) -> None:
    from datasets import Dataset  # type: ignore[import-untyped]
    from trl.trainer.sft_config import SFTConfig
    from trl.trainer.sft_trainer import SFTTrainer

    tuned: dict[str, Any] = {}
    if args.tuned:
        tuned = {"learning_rate": 2e-4, "gradient_checkpointing": False}
    # TRL's default is bf16, which would handicap it on a processor that has to emulate it.
    capabilities = torch.cpu.get_capabilities()
    bf16 = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    trainer = SFTTrainer(
        model=args.model,
        args=SFTConfig(
            args.adapter, max_steps=args.steps, bf16=bf16, use_cpu=True, save_strategy="no", **tuned
        ),
        train_dataset=Dataset.from_list(conversations(args.rows)),
        peft_config=LoraConfig(r=8, target_modules="all-linear", task_type="CAUSAL_LM"),
    )
    trainer.train()
    trainer.save_model()


@torch.no_grad()
def score(args: argparse.Namespace) -> None:
    """Prints the mean loss on the answers and the tokens that end them."""
    tokenizer: Any = AutoTokenizer.from_pretrained(args.model)
    base = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    model = PeftModel.from_pretrained(base, args.adapter).merge_and_unload().eval()
    total, count = 0.0, 0
    for row in conversations(args.rows):
        prompt = tokenizer.apply_chat_template(row["prompt"], add_generation_prompt=True).input_ids
        answer = tokenizer(row["completion"][0]["content"]).input_ids + [tokenizer.eos_token_id]
        labels = torch.tensor([[-100] * len(prompt) + answer])
        total += model(torch.tensor([prompt + answer]), labels=labels).loss.item() * len(answer)
        count += len(answer)
    print(total / count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["train", "score"])
    parser.add_argument("model")
    parser.add_argument("rows", type=Path)
    parser.add_argument("adapter")
    parser.add_argument("--steps", type=int)
    parser.add_argument(
        "--tuned", action="store_true", help="trainhost's rate, and no recomputation"
    )
    args = parser.parse_args()
    (train if args.work == "train" else score)(args)


if __name__ == "__main__":
    main()
