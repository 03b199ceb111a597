"""Prints the best FLOP/s of PyTorch's large float32 products, on the given number of threads."""

import sys
from functools import partial
from timeit import repeat

import torch

torch.set_num_threads(int(sys.argv[1]))
rates = []
for size in (1024, 2048):
    left, right, result = torch.randn(3, size, size)
    seconds = min(repeat(partial(torch.mm, left, right, out=result), number=1, repeat=10))
    rates.append(2 * size**3 / seconds)
print(max(rates))
