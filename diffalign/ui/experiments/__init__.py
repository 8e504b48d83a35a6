"""The Experiments page, and the panels of saved studies on the Theory page."""
