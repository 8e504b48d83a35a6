"""Hubs: cases with so many children that a grid of children × neighbours is too large.

A hub has a fixed list of states, and a sparse matching sum at each. A child with few candidates, or
with an informative subtree, is listed as usual. The others are pooled: they have no states, enter
the sum through their attributes and profile, and get their candidates after the search.
"""
