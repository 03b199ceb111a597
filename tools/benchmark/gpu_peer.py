"""GPT-2 124M as a careful PyTorch user would train it on a GPU. Prints the seconds of a step.

bf16 autocast, TF32, flash attention, fused AdamW, and batches that are on the device already.
"""

import argparse
import time

import torch
from pytorch_peer import UNTIMED_STEPS, LanguageModel, Shape


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("steps", "layers", "context", "batch"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    shape = Shape(args.layers, 12, 768, 3072, args.context, 50304, args.batch)
    torch.set_float32_matmul_precision("high")
    model = LanguageModel(shape, causal=True).to(args.device)
    forward = torch.compile(model) if args.compile else model
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, (0.9, 0.99), fused=True)
    size = args.steps, shape.batch, shape.context + 1
    for step, rows in enumerate(torch.randint(shape.vocab, size, device=args.device), 1):
        with torch.autocast(args.device, torch.bfloat16):
            loss = forward(rows[:, :-1], rows[:, 1:].flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step in (UNTIMED_STEPS, args.steps):
            torch.get_device_module(args.device).synchronize()
        if step == UNTIMED_STEPS:
            start = time.perf_counter()
    print((time.perf_counter() - start) / (args.steps - UNTIMED_STEPS))


if __name__ == "__main__":
    main()
