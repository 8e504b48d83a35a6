"""Conversion of text cells to ids, numbers, dates and attributes."""
