"""The dashboard. Pages only read; their forms write through the JSON API."""
