"""Vertex coordinates for the figures of trees."""
