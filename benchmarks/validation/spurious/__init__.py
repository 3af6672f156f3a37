"""Validation of spurious; `page` writes its section of the docs."""
