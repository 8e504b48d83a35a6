"""Repeated trials, sweeps, and experiments on ideal trees."""
