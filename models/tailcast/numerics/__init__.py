"""Numerical methods that two or more analyses share."""
