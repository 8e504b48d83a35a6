"""Markov chain Monte Carlo from the beliefs, where short cycles make them too confident."""
