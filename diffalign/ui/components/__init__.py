"""Widgets and page elements that several pages use."""
