"""The best t-ratio that a search over useless predictors finds."""
