"""Explain one match, or diagnose a run with few."""
