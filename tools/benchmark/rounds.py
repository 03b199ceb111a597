"""Measuring in alternation, and ratios with their spread."""

import sys
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import TypeVar

T = TypeVar("T")


def alternate(
    title: str, contenders: Mapping[str, Callable[[], T]], rounds: int
) -> dict[str, list[T]]:
    results: dict[str, list[T]] = {name: [] for name in contenders}
    for index in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())
            print(f"{title}, round {index + 1}, {name}: {results[name][-1]}", file=sys.stderr)
    return results


def ratio(over: Sequence[float], under: Sequence[float]) -> str:
    """The ratio of the medians, with the lowest and the highest ratio of a single round."""
    each = [a / b for a, b in zip(over, under, strict=True)]
    return f"{median(over) / median(under):.2f}x ({min(each):.2f} to {max(each):.2f})"


def duration(seconds: Sequence[float]) -> str:
    middle = median(seconds)
    return f"{middle * 1e3:.1f} ms" if middle < 1 else f"{middle:.2f} s"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|", flush=True)


def print_speedup(
    title: str, ours: Sequence[float], peer: str, theirs: Sequence[float], remark: str = ""
) -> None:
    """A row of the main table."""
    print_row(title, duration(ours), f"{duration(theirs)}, {peer}", ratio(theirs, ours), remark)


def print_ratios(contenders: Mapping[str, Callable[[], float]], rounds: int) -> None:
    """Prints each contender's median step time, and its ratio to the first contender's."""
    seconds = alternate("step", contenders, rounds)
    first = next(iter(seconds.values()))
    print_heading("Run", "Step", "Over the first")
    for name, times in seconds.items():
        print_row(name, duration(times), "" if times is first else ratio(times, first))
