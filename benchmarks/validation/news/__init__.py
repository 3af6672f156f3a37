"""Validation of news; `page` writes its section of the docs."""
