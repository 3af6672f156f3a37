"""Validation of asset_pricing; `page` writes its section of the docs."""
