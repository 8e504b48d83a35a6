"""The public readers of networks, cascades, people and matches."""
