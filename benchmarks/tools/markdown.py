"""Write generated sections of the docs."""

import fcntl
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from tailcast.numerics.arrays import Bools


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def yes_or_no(holds: bool) -> str:
    return "yes" if holds else "**no**"


def rate(hits: Bools | Sequence[bool]) -> str:
    """A simulated share, with Wilson's 95% interval."""
    low, high = binomtest(int(np.sum(hits)), len(hits)).proportion_ci(method="wilson")
    return f"{np.mean(hits):.1%} ({100 * low:.1f} to {100 * high:.1f})"


def replace_section(page: Path, topic: str, text: str) -> None:
    """Put `text` between the topic's markers, keeping the page's introduction and other topics."""
    with page.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        introduction, *parts = re.split(r"<!-- generated: (\w+) -->\n", file.read())
        sections = dict(zip(parts[::2], parts[1::2], strict=True)) | {topic: text}
        file.seek(0)
        file.truncate()
        file.write(introduction.rstrip() + "\n")
        for name in sorted(sections):
            file.write(f"\n<!-- generated: {name} -->\n{sections[name].strip()}\n")
