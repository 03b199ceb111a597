"""Times GPT-2 124M in bf16 against PyTorch, in alternation. Prints a Markdown table."""

import argparse
from functools import partial

from rounds import print_ratios
from running import run_script, set_flags
from training import WORKLOADS, prepare_data, time_trainhost


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench gpu", description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--eager", action="store_true", help="do not try torch.compile")
    defaults = {"rounds": 2, "steps": 35, "layers": 12, "context": 1024, "batch": 16}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    prepare_data(WORKLOADS["clm-small"])

    def time_ours(graphs: str) -> float:
        settings = {"run.device": args.device, "train.cuda_graphs": graphs}
        settings |= {"model.layers": args.layers, "model.context": args.context}
        settings |= {"task.clm.batch_size": args.batch}
        return time_trainhost("gpt2", args.steps, 0, *set_flags(settings)).step_seconds

    def time_peer(*flags: str) -> float:
        names = "device", "steps", "layers", "context", "batch"
        shape = (f"--{name}={getattr(args, name)}" for name in names)
        return float(run_script("gpu_peer.py", *shape, *flags)[0])

    contenders = {
        "trainhost": partial(time_ours, "false"),
        "trainhost, CUDA graphs": partial(time_ours, "true"),
        "PyTorch, eager": partial(time_peer),
    }
    if not args.eager:
        contenders["PyTorch, compiled"] = partial(time_peer, "--compile")
    print_ratios(contenders, args.rounds)


if __name__ == "__main__":
    main()
