"""Validation of outlook; `page` writes its section of the docs."""
