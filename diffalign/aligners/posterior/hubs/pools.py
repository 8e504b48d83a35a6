"""The pooled children of a hub: their classes, and their candidates after the search."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from diffalign.aligners.posterior.hubs.plan import Hub, compute_attribute_weights
from diffalign.aligners.posterior.likelihood.attributes import AttributeTerm
from diffalign.aligners.posterior.likelihood.model import Model


class PoolClasses(NamedTuple):
    """Pooled `cases` and vertices with equal attributes are in one class.

    `case_class` is by pooled case, `child_profile` by child of the hub, `case_profile` is its part
    for the pooled cases, and `vertex_class` is by vertex.
    `first_case` and `first_vertex` hold a member of each class, and `profile_case` of each profile.
    """

    cases: np.ndarray
    case_class: np.ndarray
    child_profile: np.ndarray
    case_profile: np.ndarray
    vertex_class: np.ndarray
    first_case: np.ndarray
    first_vertex: np.ndarray
    profile_case: np.ndarray

    @classmethod
    def from_hub(cls, model: Model, hub: Hub) -> PoolClasses:
        attributes, cases = model.attributes, hub.children[hub.is_pooled]
        first_case, case_class = _group_rows(attributes.case_values[cases], attributes.pin[cases])
        first_vertex, vertex_class = _group_rows(attributes.vertex_values, attributes.is_reserved)
        first_of_profile, profile = _group_rows(model.tree.profile[hub.children])
        return cls(
            cases,
            case_class,
            profile,
            profile[hub.is_pooled],
            vertex_class,
            cases[first_case],
            first_vertex,
            hub.children[first_of_profile],
        )

    def compute_weights(self, attributes: AttributeTerm) -> np.ndarray:
        """Return the attribute weight of each class of cases on each class of vertices."""
        return compute_attribute_weights(attributes, self.first_case, self.first_vertex)


def _group_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first index of each distinct row, and each row's group. NaNs are equal."""
    group = np.zeros(len(columns[0]), np.int64)
    for column in np.column_stack(columns).T:
        key = group * len(group) + np.unique(column, return_inverse=True)[1]
        _, first, group = np.unique(key, return_index=True, return_inverse=True)
    return first, group


class PoolTerm(NamedTuple):
    """One term of the pooled cases' marginals. The marginal of case i on `vertices[j]` is

    `case_factor[i]` · attribute weight · `vertex_factor[j, profile of i]`.
    """

    case_factor: np.ndarray
    vertices: np.ndarray
    vertex_factor: np.ndarray


class PoolBeliefs(NamedTuple):
    """A term for each state of the hub, and one for missing edges, on the hub's `neighbours`."""

    classes: PoolClasses
    class_weight: np.ndarray
    neighbours: np.ndarray
    terms: list[PoolTerm]

    def list_candidates(self, symmetry_class: np.ndarray, count: int) -> list[np.ndarray]:
        """Return each case's top `count` symmetry classes, as columns: case, vertex and belief.

        One vertex holds the belief of its whole class. Equal cases share one computation.
        """
        classes = self.classes
        _, first, column = np.unique(
            symmetry_class[self.neighbours], return_index=True, return_inverse=True
        )
        vertex, size = self.neighbours[first], np.bincount(column)
        count = min(count, len(vertex))
        # Ties break at random, never by label, and alike in every solution.
        jitter = 1 + 1e-5 * np.random.default_rng(0).random(len(symmetry_class))[vertex]
        columns = [column[self.neighbours.searchsorted(term.vertices)] for term in self.terms]
        parts = []
        for profile in np.unique(classes.case_profile):
            members = np.flatnonzero(classes.case_profile == profile)
            rows, row = np.unique(classes.case_class[members], return_inverse=True)
            mean = sparse.csr_array((1 / np.bincount(row)[row], (row, np.arange(len(row)))))
            case_factor = mean @ np.column_stack([term.case_factor[members] for term in self.terms])
            belief = case_factor @ [
                np.bincount(index, term.vertex_factor[:, profile], len(vertex))
                for index, term in zip(columns, self.terms, strict=True)
            ]
            belief *= self.class_weight[rows][:, classes.vertex_class[vertex]]
            top = np.argpartition(belief * (-jitter / size), count - 1, axis=1)[:, :count]
            top_belief = np.take_along_axis(belief, top, axis=1)
            cases = classes.cases[members].repeat(count)
            parts.append((cases, vertex[top[row]].ravel(), top_belief[row].ravel()))
        return [np.concatenate(values) for values in zip(*parts, strict=True)]
