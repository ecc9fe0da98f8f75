"""Timing rivals side by side."""

import time
from collections.abc import Callable, Mapping
from statistics import median


def alternate(rivals: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Median seconds of each. They take turns, so that a noisy machine slows them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            started = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - started)
    return {name: median(times) for name, times in seconds.items()}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: object) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
