"""Timings beside peers. Each module has `TITLE`, `METHOD` and `measure()`."""
