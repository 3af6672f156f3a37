"""Timing, load and writing to the docs."""
