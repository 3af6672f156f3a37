"""`python -m benchmarks speed|validation [topic ...]` measures, prints and rewrites the docs."""

import argparse
import importlib
import os
import pkgutil
import time

from benchmarks.tools.markdown import replace_section, table
from benchmarks.tools.timing import Comparison
from testbed.reference_data import ROOT, ReferenceDataMissingError


def cost(value: float, unit: str) -> str:
    if unit == "s":
        for scale, name in ((1e-6, "ns"), (1e-3, "µs"), (1, "ms")):
            if value < scale:
                return f"{value / scale * 1000:.3g} {name}".replace("1e+03", "1000")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def speed_row(row: Comparison) -> list[str]:
    ours, theirs = cost(row.ours, row.unit), cost(row.theirs, row.unit)
    return [row.case, ours, row.peer, theirs, ratio(row.theirs / row.ours), row.note]


def speed(topic: str) -> tuple[str, str]:
    """The page, and the topic's section of it."""
    module = importlib.import_module(f"benchmarks.speed.{topic}")
    found = list(module.measure())
    for row in found:
        if row.theirs / row.ours < (row.at_least or 0):
            print(f"Short of a ratio of {ratio(row.at_least)}: {row.case}")
    rows = table(["Case", "Tailcast", "Beside", "Its cost", "Ratio", "Note"], map(speed_row, found))
    return "performance.md", f"## {module.TITLE}\n\n{module.METHOD.strip()}\n\n{rows}"


def validation(topic: str) -> tuple[str, str]:
    """The page, and what follows its written opening."""
    module = importlib.import_module(f"benchmarks.validation.{topic}.page")
    return f"validation/{topic}.md", f"## Measurements\n\n{module.report()}"


KINDS = {"speed": speed, "validation": validation}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("topics", nargs="*")
    arguments = parser.parse_args()
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ[variable] = "1"
    folder = str(ROOT / "benchmarks" / arguments.kind)
    for topic in arguments.topics or [module.name for module in pkgutil.iter_modules([folder])]:
        started = time.monotonic()
        try:
            page, text = KINDS[arguments.kind](topic)
        except ReferenceDataMissingError as missing:
            print(f"Skipped {topic}: {missing}")
            continue
        replace_section(ROOT / "docs" / page, topic, text)
        print(f"{text}\n\n({topic} took {time.monotonic() - started:.0f} s)\n", flush=True)


if __name__ == "__main__":
    main()
