"""The likelihood's terms for contact timestamps, and the fit of their lag and clock offset."""
