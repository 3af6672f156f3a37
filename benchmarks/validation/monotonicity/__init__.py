"""Validation of monotonicity; `page` writes its section of the docs."""
