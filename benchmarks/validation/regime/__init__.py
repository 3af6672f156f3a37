"""Validation of regime; `page` writes its section of the docs."""
