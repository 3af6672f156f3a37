"""Validation of quantile; `page` writes its section of the docs."""
