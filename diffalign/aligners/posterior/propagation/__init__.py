"""Belief propagation, alternating between the cascade and the network."""
