"""Fetch a dataset from its publisher."""
