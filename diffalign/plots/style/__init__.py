"""Colours, marks and curves that the figures share."""
