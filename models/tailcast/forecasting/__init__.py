"""From methods to forecasts: outcomes, the plan, the walk and the benchmarks."""
