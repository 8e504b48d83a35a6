"""Networks, cascades and the random models that produce them."""
