"""The contents of the evidence figure for one pair of vertices, for any method."""

from dataclasses import dataclass

from diffalign.aligners.explanations.explanation import Link, TransmittingContact
from diffalign.aligners.explanations.views import View
from diffalign.aligners.result import Alignment
from diffalign.formatting import format_percent
from diffalign.validation import InputError

MAX_LINKS = 4


@dataclass(frozen=True)
class ViewLink:
    """A dashed line between a node of each view. `kind` is "passed", "matched" or "failed"."""

    kind: str
    text: str
    cascade_node: int
    network_node: int


@dataclass(frozen=True)
class LocalViews:
    """The neighbourhoods of a cascade vertex and a network vertex, and the links between them."""

    cascade: View
    network: View
    links: tuple[ViewLink, ...]
    sentence: str
    contact: TransmittingContact | None

    @property
    def u(self) -> int:
        return int(self.cascade.vertex[self.cascade.focus])

    @property
    def v(self) -> int:
        return int(self.network.vertex[self.network.focus])


def build_local_views(result: Alignment, u: int, v: int | None = None) -> LocalViews:
    """Return the views of cascade position `u` and network position `v`, as in `explain`."""
    explanation = result.explain(u, v)
    if explanation.network_view is None:
        raise InputError(f"There is no candidate for {explanation.case!r} to set beside it.")
    links = (
        [*explanation.links, explanation.nearest_miss]
        if explanation.criterion is None
        else explanation.links
    )
    drawn = tuple(
        _build_view_link(result, u, link) for link in links[:MAX_LINKS] if link is not None
    )
    return LocalViews(
        explanation.cascade_view, explanation.network_view, drawn, explanation.sentence,
        explanation.contact,
    )  # fmt: skip


def _build_view_link(result: Alignment, u: int, link: Link) -> ViewLink:
    if result.aligner.uses_criteria:
        sign = ">" if link.kind == "passed" else "≤"
        test = f"log L {link.log_ratio:.1f} {sign} {link.log_threshold:.1f}".replace("-inf", "−∞")
        text = "already matched" if link.kind == "matched" else test
    else:
        relative = "parent" if link.u == result.cascade.parent[u] else "child"
        has_probability = result.aligner.gives_probabilities
        text = (
            f"{relative}, {format_percent(link.probability)} sure"
            if has_probability
            else f"{relative}, matched"
        )
    return ViewLink(link.kind, text, link.cascade_node, link.network_node)
