"""Threads, progress and random streams for one run."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def random_stream(seed: int, *keys: str | int) -> np.random.Generator:
    """A generator that depends on the seed and keys alone, never on what ran before it."""
    digest = hashlib.sha256("\x1f".join(map(str, (seed, *keys))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


@dataclass(frozen=True)
class Execution:
    """How a run spreads its work and says how far it is. Neither changes a result."""

    threads: int = 1
    progress: Callable[[float], None] = lambda fraction: None

    def part(self, start: float, end: float) -> "Execution":
        """The execution of a stage that takes progress from `start` to `end`."""
        return replace(self, progress=lambda done: self.progress(start + done * (end - start)))

    def stages(self, sizes: Sequence[float]) -> list["Execution"]:
        """One execution per stage, each with a share of the progress in proportion to its size."""
        total = sum(sizes) or 1.0
        edges = pairwise(accumulate(sizes, initial=0.0))
        return [self.part(start / total, end / total) for start, end in edges]

    def map(self, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Do independent pieces of work, in order, counting each as equal progress."""
        outcomes = []
        pool = ThreadPoolExecutor(self.threads)
        try:
            spread = pool.map if self.threads > 1 and len(items) > 1 else map
            for outcome in spread(work, items):
                outcomes.append(outcome)
                self.progress(len(outcomes) / len(items))
        finally:
            pool.shutdown(cancel_futures=True)
        return outcomes
