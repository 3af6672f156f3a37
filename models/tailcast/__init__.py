"""Return forecasts and diagnostics on DataFrames."""
