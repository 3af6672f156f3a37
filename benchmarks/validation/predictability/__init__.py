"""Validation of predictability; `page` writes its section of the docs."""
