"""Ratios with their spread."""

import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def interleaved(tools: Mapping[str, Callable[[], T]], repeats: int) -> dict[str, list[T]]:
    """Runs each tool once a round, in a new order each time, so that none always follows another."""
    results: dict[str, list[T]] = {name: [] for name in tools}
    order = random.Random(10390)
    for _ in range(repeats):
        for name in order.sample(list(tools), len(tools)):
            results[name].append(tools[name]())
    return results


def spread(values: Sequence[float], form: str = ".2f") -> str:
    """The median, with the quartiles."""
    lower, middle, upper = statistics.quantiles(values, n=4, method="inclusive")
    return f"{middle:{form}} ({lower:{form}} to {upper:{form}})"


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [mine / peer for mine, peer in zip(ours, theirs, strict=True)]


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[int(share * (len(values) - 1))]


def row(measure: str, figure: str, met: bool | None = None) -> None:
    print(
        f"{measure:<52} {figure:<44} {'' if met is None else 'met' if met else 'MISSED'}".rstrip(), flush=True
    )
