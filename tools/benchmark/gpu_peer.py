"""GPT-2 or a Llama, as a careful PyTorch user would train it on a GPU.

bf16 autocast over fp32 weights, fused projections, cuDNN's attention before FlashAttention-2, fused
AdamW, batches that are on the device already, and no wait for the device between timed steps.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from gpu_measures import UNTIMED_STEPS, memory_bytes, print_profile
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

ATTENTION = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]


@dataclass(frozen=True)
class Shape:
    is_llama: bool
    layers: int
    heads: int
    kv_heads: int
    width: int
    ffn: int
    context: int
    vocab_size: int
    batch_size: int


def new_norm(s: Shape) -> nn.Module:
    return nn.RMSNorm(s.width, 1e-5) if s.is_llama else nn.LayerNorm(s.width)


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


class Block(nn.Module):
    """Leaves its last residual sum to the next block, where it can be fused with the norm."""

    def __init__(self, s: Shape) -> None:
        super().__init__()
        self.s, bias = s, not s.is_llama
        self.attention_norm, self.mlp_norm = new_norm(s), new_norm(s)
        self.qkv = nn.Linear(s.width, (s.heads + 2 * s.kv_heads) * s.width // s.heads, bias)
        self.out = nn.Linear(s.width, s.width, bias)
        self.up = nn.Linear(s.width, s.ffn * (2 if s.is_llama else 1), bias)
        self.down = nn.Linear(s.ffn, s.width, bias)

    def forward(self, x: Tensor, branch: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
        s = self.s
        x = x + branch
        heads = self.qkv(self.attention_norm(x)).unflatten(-1, (-1, s.width // s.heads))
        q, k, v = heads.split([s.heads, s.kv_heads, s.kv_heads], 2)
        if s.is_llama:
            q, k = rotated(q, cos, sin), rotated(k, cos, sin)
        q, k, v = (each.transpose(1, 2) for each in (q, k, v))
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=s.kv_heads < s.heads)
        x = x + self.out(y.transpose(1, 2).flatten(2))
        inner = self.up(self.mlp_norm(x))
        if s.is_llama:
            gates, values = inner.chunk(2, -1)
            return x, self.down(F.silu(gates) * values)
        return x, self.down(F.gelu(inner))


class Embedding(nn.Module):
    def __init__(self, s: Shape) -> None:
        super().__init__()
        self.tokens = nn.Embedding(s.vocab_size, s.width)
        self.positions = None if s.is_llama else nn.Parameter(torch.empty(s.context, s.width))

    def forward(self, ids: Tensor) -> Tensor:
        x: Tensor = self.tokens(ids)
        return x if self.positions is None else x + self.positions


class Loss(nn.Module):
    def __init__(self, s: Shape) -> None:
        super().__init__()
        self.norm, self.head = new_norm(s), nn.Linear(s.width, s.vocab_size, bias=False)

    def forward(self, x: Tensor, branch: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(self.head(self.norm(x + branch).flatten(0, 1)), targets.flatten())


class Decoder(nn.Module):
    def __init__(self, s: Shape) -> None:
        super().__init__()
        self.embedding, self.loss = Embedding(s), Loss(s)
        self.blocks = nn.ModuleList(Block(s) for _ in range(s.layers))
        if not s.is_llama:
            self.loss.head.weight = self.embedding.tokens.weight
        for parameter in self.parameters():
            if parameter.dim() == 2:
                nn.init.normal_(parameter, std=0.02)
        size = s.width // s.heads
        angles = torch.arange(s.context)[:, None, None] / 1e4 ** (torch.arange(0, size, 2) / size)
        self.cos, self.sin = angles.cos().bfloat16(), angles.sin().bfloat16()

    def compile_parts(self) -> None:
        """The blocks share one compilation, where a whole model's would take minutes."""
        for part in self.embedding, *self.blocks, self.loss:
            part.compile(fullgraph=True)

    def forward(self, rows: Tensor) -> Tensor:
        x = self.embedding(rows[:, :-1])
        # Like any other block's branch, or the first block would be compiled apart.
        branch = torch.zeros_like(x, dtype=torch.bfloat16, requires_grad=True)
        for block in self.blocks:
            x, branch = block(x, branch, self.cos, self.sin)
        loss: Tensor = self.loss(x, branch, rows[:, 1:])
        return loss


def new_step(model: nn.Module, device: str) -> Callable[[Tensor], Tensor]:
    parameters = list(model.parameters())
    groups = [
        {"params": [each for each in parameters if each.dim() == 2], "weight_decay": 0.1},
        {"params": [each for each in parameters if each.dim() == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, 1e-4, (0.9, 0.99), fused=True)

    def step(rows: Tensor) -> Tensor:
        with torch.autocast(device, torch.bfloat16), sdpa_kernel(ATTENTION, set_priority=True):
            loss = model(rows)
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        detached: Tensor = loss.detach()
        return detached

    return step


def profile(work: Callable[[], object], is_on_gpu: bool) -> None:
    """By kernel on a GPU, and by operator on the CPU."""
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kinds.CUDA if is_on_gpu else kinds.CPU]) as profiler:
        work()
    spent = {
        each.key: (
            each.count,
            each.self_device_time_total if is_on_gpu else each.self_cpu_time_total,
        )
        for each in profiler.key_averages()
    }
    print_profile({name: each for name, each in spent.items() if each[1] > 0})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", type=lambda text: Shape(**json.loads(text)), help="as JSON")
    parser.add_argument("result", type=Path, help="a file for the measurements, as JSON")
    parser.add_argument("--steps", type=int, required=True, help="to time")
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--profile", action="store_true", help="print where one more step goes")
    args = parser.parse_args()
    s, is_on_gpu = args.shape, args.device == "cuda"
    torch.set_float32_matmul_precision("high")
    with torch.device(args.device):
        model = Decoder(s)
        size = UNTIMED_STEPS + args.steps, s.batch_size, s.context + 1
        batches = torch.randint(s.vocab_size, size)
    count = sum(each.numel() for each in model.parameters())
    print(f"torch {torch.__version__}, {count:,} parameters", flush=True)
    if args.compile:
        model.compile_parts()
    step = new_step(model, args.device)

    def train(part: Tensor) -> float:
        """Returns the time at which the device has finished."""
        losses = torch.stack([step(rows) for rows in part])
        if not losses.isfinite().all():
            raise SystemExit(f"the losses are not finite: {losses.tolist()}")
        return time.perf_counter()

    begun = train(batches[:UNTIMED_STEPS])
    seconds = (train(batches[UNTIMED_STEPS:]) - begun) / args.steps
    result = {"step_seconds": seconds, "memory_bytes": memory_bytes(os.getpid(), is_on_gpu)}
    args.result.write_text(json.dumps(result))
    if args.profile:
        profile(lambda: train(batches[:1]), is_on_gpu)


if __name__ == "__main__":
    main()
