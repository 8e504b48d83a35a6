"""Readers for users' files, and writers for results and simulated runs."""

# The model's parameters, described in terms of a user's files. The command's help needs them
# before any heavy import.
PARAMETER_DESCRIPTIONS = {
    "lam": "the network's mean degree",
    "s": "the chance that a link of the cascade is an edge of the network",
    "q": "the chance that the cascade crosses an edge",
}
