"""The analyses: every package under `tailcast.analyses`, imported when first asked for."""

import importlib
import pkgutil
from functools import cache

from tailcast import analyses
from tailcast.analysis import Analysis
from tailcast.errors import InputError


@cache
def analysis_names() -> tuple[str, ...]:
    return tuple(sorted(package.name for package in pkgutil.iter_modules(analyses.__path__)))


def get_analysis(name: str) -> Analysis:
    if name not in analysis_names():
        raise InputError(f"There is no analysis {name!r}. Choose {', '.join(analysis_names())}.")
    analysis: Analysis = importlib.import_module(f"{analyses.__name__}.{name}").ANALYSIS
    return analysis


def all_analyses() -> list[Analysis]:
    return [get_analysis(name) for name in analysis_names()]
