"""The portfolio's total, contributions and drawdowns."""

from benchmarks.validation.portfolio import known, real


def report() -> str:
    return f"{real.section()}\n\n{known.section()}"
