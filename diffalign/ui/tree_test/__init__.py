"""Components of the Tree test page."""
