"""The registry: every package here is an analysis, imported when first asked for."""

import importlib
import pkgutil
from functools import cache

from tailcast.engine.analysis import Analysis
from tailcast.errors import InputError


@cache
def analysis_names() -> tuple[str, ...]:
    """The names that `run` and the routes take, in alphabetical order."""
    return tuple(sorted(package.name for package in pkgutil.iter_modules(__path__)))


def get_analysis(name: str) -> Analysis:
    """The analysis of that name, or an `InputError` that lists the others."""
    if name not in analysis_names():
        raise InputError(f"There is no analysis {name!r}. Choose {', '.join(analysis_names())}.")
    analysis: Analysis = importlib.import_module(f"{__name__}.{name}").ANALYSIS
    return analysis


def all_analyses() -> list[Analysis]:
    """Every analysis, which imports them all."""
    return [get_analysis(name) for name in analysis_names()]
