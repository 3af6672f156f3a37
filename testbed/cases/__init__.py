"""Simulations with known answers, and the papers' studies."""
