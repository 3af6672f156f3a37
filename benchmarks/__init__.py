"""Speed measurements and statistical validation, run with `python -m benchmarks`."""
