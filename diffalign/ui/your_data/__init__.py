"""Components of the Your data page."""
