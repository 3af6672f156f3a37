"""Validation of risk_return; `page` writes its section of the docs."""
