"""Prints the best FLOP/s of PyTorch's large float32 products, on the given number of threads.

It tries both of PyTorch's libraries: MKL, the default, leaves AVX-512 unused on AMD's processors.
"""

import sys
from functools import partial
from timeit import repeat

import torch

torch.set_num_threads(int(sys.argv[1]))
rates = []
for size in (1024, 2048):
    left, right, result = torch.randn(3, size, size)
    products = [partial(torch.mm, left, right, out=result)]
    if torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        products.append(partial(torch.nn.functional.linear, left.to_mkldnn(), right.to_mkldnn()))
    rates += [2 * size**3 / min(repeat(each, number=1, repeat=20)) for each in products]
print(max(rates))
