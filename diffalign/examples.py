"""An example of a custom method, to copy or to run: `--method diffalign.examples:faq`."""

from scipy.optimize import quadratic_assignment

from diffalign.model.cascade import Cascade
from diffalign.model.network import Network


def faq(cascade: Cascade, network: Network) -> dict:
    """SciPy's fast approximate quadratic assignment."""
    n = len(network)
    if not len(cascade) <= n <= 5000:  # Its time grows as n³, and its memory as n².
        raise ValueError("FAQ needs a network as large as the cascade, of 5,000 vertices at most.")
    tree = cascade.to_scipy()
    tree.resize(n, n)
    pair = (tree + tree.T).toarray(), network.to_scipy().toarray()
    found = quadratic_assignment(*pair, method="faq", options={"maximize": True}).col_ind
    return {case: network.labels[v] for case, v in zip(cascade.labels, found, strict=False)}
