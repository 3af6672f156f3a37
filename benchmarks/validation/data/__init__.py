"""Validation of the checks on arriving data; `page` writes its section of the docs."""
