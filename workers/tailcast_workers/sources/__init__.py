"""Fetch a dataset from its publisher."""

from tailcast_workers.sources.downloads import FetchError
from tailcast_workers.sources.publishers import Fetched, fetch

__all__ = ["FetchError", "Fetched", "fetch"]
