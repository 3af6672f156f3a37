"""Forecasts beside their outcomes and the benchmark: losses, breaches, tests and trading."""
