"""The dashboard. Pages only read; `forms/` and the JSON API write."""
