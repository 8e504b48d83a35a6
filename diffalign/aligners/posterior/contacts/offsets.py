"""Estimate the clock offset from matches that were made without the timestamps."""

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.contacts.lag import Timing
from diffalign.aligners.posterior.links.support import find_edges
from diffalign.aligners.problem import Problem


def correlate_matches(problem: Problem, match: np.ndarray, lags: np.ndarray) -> Timing | None:
    """Return the offset and the lag among `lags` at which the matched links have contacts.

    Each matched link votes for the bins of onset − contact time on its edge. A bin scores
    Σ_links log(μ + (1 − μ) · [the link votes for it] / the share of bins that it votes for).
    Return None unless the best bin scores clearly more than the number of bins explains.
    """
    cascade, network, observed = problem.cascade, problem.network, problem.observed
    forest, contacts = cascade.post_forest, observed.contacts
    onset = observed.onset if cascade.posts is None else observed.post_onset
    assert contacts is not None and onset is not None
    vertex = match if cascade.posts is None else match[cascade.posts.case]
    child = np.arange(forest.root_count, len(forest))
    edge = find_edges(network, vertex[forest.parent[child]], vertex[child])
    is_found = (edge >= 0) & ~np.isnan(onset[child])
    edge, child = network.edge_index[edge[is_found]], child[is_found]
    link = np.repeat(np.arange(len(edge)), contacts.count[edge])
    if not len(link):
        return None
    resolution, miss = observed.onset_resolution, tuning.SCREENING_MISS_SHARE
    difference = onset[child][link] + resolution / 2 - contacts.time[contacts.get_indices(edge)]

    best_score, best = tuning.PROMISING_CONTRAST, None
    for lag in lags:
        # A window is two bins, so that a peak on the border of one is inside another.
        width = (2 * lag + resolution) / 2
        bins = ((difference - difference.min()) // width).astype(np.int64)
        stride, bin_count = bins.max() + 2, np.ptp(contacts.time) / width + 2
        voter, window = np.divmod(np.unique([link * stride + bins + k for k in (0, 1)]), stride)
        share = np.minimum(np.bincount(voter)[voter] / bin_count, 1)
        windows, index = np.unique(window, return_inverse=True)
        scores = np.bincount(index, np.log1p((1 - miss) / miss / share))
        score = scores.max() + len(edge) * np.log(miss) - np.log(bin_count)
        if score > best_score:
            centre = difference.min() + windows[scores.argmax()] * width
            best_score = score
            best = Timing(float(lag), tuning.SCREENING_LAG_SHAPE, float(centre - lag), 0.5)
    return best
