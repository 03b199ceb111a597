"""pytorch_peer.py's `clm-small` under DistributedDataParallel over Gloo. Start it with torchrun."""

import argparse
import json
from dataclasses import replace

import torch
import torch.distributed as dist
from pytorch_peer import WORKLOADS, LanguageModel, train, window_batches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    whole = WORKLOADS["clm-small"]
    shape = replace(whole, batch=whole.batch // dist.get_world_size())
    model = torch.nn.parallel.DistributedDataParallel(
        LanguageModel(shape, causal=True), gradient_as_bucket_view=True, static_graph=True
    )
    torch.manual_seed(dist.get_rank())
    batches = window_batches(torch.randint(shape.vocab, (1_000_000,)), shape, masked=False)
    result = train(model, batches, lambda step: 1e-5 * step, 0.99, 0.1, args)
    if dist.get_rank() == 0:
        print(json.dumps(result))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
