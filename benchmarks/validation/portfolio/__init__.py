"""Validation of portfolio; `page` writes its section of the docs."""
