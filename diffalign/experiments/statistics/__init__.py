"""Confidence intervals and threshold estimation for clustered trial counts."""
