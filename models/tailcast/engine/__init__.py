"""Check a spec against its data, run it, and score what it forecasts."""
