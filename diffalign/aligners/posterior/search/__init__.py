"""Beam search over the (case, vertex) states that belief propagation evaluates."""
