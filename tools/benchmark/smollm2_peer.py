"""What a careful user of transformers and peft would run. Prints the seconds that it took.

lora, full: a step of 4 windows of 256 tokens. LoRA has rank 8, on every linear layer.
generate:   the prompts in a JSON list, which are of one length, with the model's own limits.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

STEPS, UNTIMED_STEPS = 6, 2


def train(model: Any, ids: torch.Tensor) -> float:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=1e-5, fused=True)
    model.train()
    seconds = []
    for batch in ids[: STEPS * 1024].view(STEPS, 4, 256):
        begun = time.perf_counter()
        model(input_ids=batch, labels=batch, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - begun)
    return median(seconds[UNTIMED_STEPS:])


def generate(model: Any, prompts: torch.Tensor, samples: int) -> float:
    model.generate(prompts[:1, :8], min_new_tokens=2, max_new_tokens=2)
    sampling = {"do_sample": True, "top_k": 0, "num_return_sequences": samples}
    begun = time.perf_counter()
    model.generate(prompts, attention_mask=torch.ones_like(prompts), **sampling if samples else {})
    return time.perf_counter() - begun


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["lora", "full", "generate"])
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--samples", type=int, default=0, help="0 is greedy")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    model: Any = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    tokenizer: Any = AutoTokenizer.from_pretrained(args.model)
    if args.work == "generate":
        prompts = tokenizer(json.loads(args.text.read_text()), return_tensors="pt").input_ids
        print(generate(model, prompts, args.samples))
        return
    if args.work == "lora":
        model = get_peft_model(model, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
    ids = tokenizer(args.text.read_text()[:100_000], verbose=False).input_ids
    print(train(model, torch.tensor(ids)))


if __name__ == "__main__":
    main()
