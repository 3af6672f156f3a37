"""Validation of encompassing; `page` writes its section of the docs."""
