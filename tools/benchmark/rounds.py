"""Timing in alternation."""

import sys
from collections.abc import Callable, Mapping
from statistics import median


def print_ratios(contenders: Mapping[str, Callable[[], float]], rounds: int) -> None:
    """Each one's median step, and that over the first one's, with the extremes of one round."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for index in range(rounds):
        for name, measure in contenders.items():
            seconds[name].append(measure())
            print(f"round {index + 1}, {name}: {seconds[name][-1]:.3f} s", file=sys.stderr)

    first = next(iter(seconds.values()))
    print("| Run | Step | Over the first |\n|---|---|---|")
    for name, times in seconds.items():
        ratios = [own / base for own, base in zip(times, first, strict=True)]
        ratio = f"{median(times) / median(first):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {name} | {median(times) * 1e3:.0f} ms | {'' if times is first else ratio} |")
