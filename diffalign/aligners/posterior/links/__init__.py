"""Belief propagation on the cascade's links, for contact timestamps and unions of cascades.

The tree engine in `propagation` bins time and needs an acyclic cascade. Here every link has its own
weight on every network edge, times are exact, and the links may form cycles. `inference` runs the
loop over the `arcs`, with `messages` along the links and `occupancy` across the network. The
transmission model is a `Term`: `contacts.term.ContactTerm` or `reposts.RepostTerm`.
"""
