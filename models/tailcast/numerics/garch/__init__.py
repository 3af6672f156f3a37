"""GARCH and GJR-GARCH: their likelihood, its maximum, and their paths."""
