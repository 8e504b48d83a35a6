"""The network as the likelihood sees it: its edges and predicted links, in levels of weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.likelihood.link_prediction import (
    NO_LINKS,
    PredictedLinks,
    predict_links,
)
from diffalign.aligners.posterior.likelihood.null_model import DegreeDistribution
from diffalign.aligners.posterior.structure import estimate_clustering, label_components
from diffalign.compute.ragged import compute_offsets
from diffalign.model.network import Network


class Graph(NamedTuple):
    """The network's edges and predicted links in CSR form.

    `level` is each one's weight level. The levels of predicted links follow those of edges. By
    vertex, `degree` is an index into the network's distinct degrees, and `activity` is the relative
    rate of missing edges.
    """

    start: np.ndarray
    neighbour: np.ndarray
    reverse: np.ndarray
    level: np.ndarray
    degree: np.ndarray
    activity: np.ndarray
    observed_end_count: int


class WeightLevels(NamedTuple):
    """Each edge's `level`, and each level's mean `weight` and `share` of the edges."""

    level: np.ndarray
    weight: np.ndarray
    share: np.ndarray


@dataclass(frozen=True)
class NetworkModel:
    """What depends only on the network, and so is shared by all the searches of a run.

    `weight` is by directed edge. Links are predicted only if `group` is given, which is by vertex.
    """

    network: Network
    weight: np.ndarray | None = None
    group: np.ndarray | None = None

    @cached_property
    def degrees(self) -> DegreeDistribution:
        return DegreeDistribution.from_network(self.network)

    @cached_property
    def component(self) -> np.ndarray:
        return label_components(self.network)

    @cached_property
    def clustering(self) -> float:
        return max(estimate_clustering(self.network), 0)

    @property
    def is_clustered(self) -> bool:
        return self.clustering > tuning.MIN_CLUSTERING

    @property
    def has_short_cycles(self) -> bool:
        """Whether triangles are common, by clustering or by density."""
        density = self.network.mean_degree / len(self.network)
        return self.is_clustered or density > tuning.MIN_SAMPLED_DENSITY

    @cached_property
    def links(self) -> PredictedLinks:
        if self.group is None or not self.is_clustered:
            return NO_LINKS
        return predict_links(self.network, self.group)

    @cached_property
    def link_odds(self) -> np.ndarray:
        """The odds of each level of predicted links."""
        return np.unique(self.links.odds)

    @cached_property
    def link_level_share(self) -> np.ndarray:
        """The number of predicted links in each level, per edge of the network."""
        return np.unique(self.links.odds, return_counts=True)[1] / max(self.network.edge_count, 1)

    @cached_property
    def weight_levels(self) -> WeightLevels:
        weight, edge_count = self.weight, len(self.network.neighbour)
        if weight is None or not (weight > 0).any():
            return WeightLevels(np.zeros(edge_count, np.uint8), np.ones(1), np.ones(1))
        positive = weight[weight > 0]
        weight = np.nan_to_num(weight, nan=np.median(positive)).clip(positive.min() / 2)
        boundaries = np.quantile(weight, np.arange(1, tuning.WEIGHT_LEVELS) / tuning.WEIGHT_LEVELS)
        level = np.unique(boundaries.searchsorted(weight), return_inverse=True)[1].astype(np.uint8)
        count = np.bincount(level)
        return WeightLevels(
            level, np.bincount(level, weight) / count / positive.mean(), count / edge_count
        )

    @cached_property
    def graph(self) -> Graph:
        network, level, degrees = self.network, self.weight_levels.level, self.degrees
        if len(pairs := self.links.pairs):
            link_level = len(self.weight_levels.share) + self.link_odds.searchsorted(
                self.links.odds
            )
            tail = np.concatenate([network.tail, *pairs.T])
            head = np.concatenate([network.neighbour, *pairs.T[::-1]])
            order = np.lexsort((head, tail))
            level = np.concatenate([level, link_level, link_level])[order].astype(np.uint8)
            start = compute_offsets(np.bincount(tail, minlength=len(network))).astype(np.int32)
            network = Network(start, head[order], network.labels)
        return Graph(
            network.start,
            network.neighbour,
            network.reverse,
            level,
            degrees.vertex_index,
            degrees.activity.astype(np.float32)[degrees.vertex_index],
            len(self.network.neighbour),
        )

    @cached_property
    def slot_count(self) -> np.ndarray:
        """The number of edges and predicted links at each vertex."""
        return np.diff(self.graph.start)

    def compute_transmission(self, q: float | np.ndarray, power: float) -> np.ndarray:
        """Return q_e for each weight level."""
        _, weight, share = self.weight_levels
        return 1 - (1 - q) ** (weight**power / (weight**power @ share))

    def compute_mean_transmission(self, q: float, power: float) -> float:
        return float(self.compute_transmission(q, power) @ self.weight_levels.share)
