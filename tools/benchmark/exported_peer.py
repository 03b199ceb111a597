"""Trains a module in eager PyTorch as configs/bench/exported.toml does, or exports it."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import exported_modules as modules
import torch
from pytorch_peer import UNTIMED_STEPS
from torch.nn import functional as F

VOCABULARY, CONTEXT, BATCH = 8192, 128, 8
MODULES: dict[str, Callable[[], torch.nn.Module]] = {
    "gpt": lambda: modules.Gpt(0.1, 192, 4, VOCABULARY, CONTEXT),
    "olmo": lambda: modules.Olmo(192, 4, VOCABULARY, CONTEXT),
    "experts": lambda: modules.Experts(192, VOCABULARY),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", choices=MODULES)
    parser.add_argument("--export", type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    module = MODULES[args.module]()
    if args.export:
        modules.export(module, args.export, CONTEXT)
        return
    torch.set_num_threads(args.threads)
    optimizer = torch.optim.AdamW(module.parameters(), 1e-4, (0.9, 0.99), fused=True)
    for step, rows in enumerate(torch.randint(VOCABULARY, (args.steps, BATCH, CONTEXT + 1)), 1):
        loss = F.cross_entropy(module(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step == UNTIMED_STEPS:
            start = time.perf_counter()
    print((time.perf_counter() - start) / (args.steps - UNTIMED_STEPS))


if __name__ == "__main__":
    main()
