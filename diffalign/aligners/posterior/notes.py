"""User-facing notes on what limited a run, and what would help."""

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.explanations.diagnosis import MIN_TREE_SIZE, find_obstacle
from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.aligners.posterior.result import Fit
from diffalign.aligners.problem import Problem
from diffalign.formatting import format_percent
from diffalign.validation import format_labels

# These thresholds select the wording, and change no result.
NEGLIGIBLE_SHARE, NOTABLE_CHANGE, NOTABLE_SHARE, HIGH_SHARE = 0.02, 0.02, 0.05, 0.8
# Shape alone identifies few cases above this mean excess degree.
MAX_EXCESS_DEGREE = 5
ATTRIBUTE_ADVICE = "Attributes on both sides, such as an age band or a department, would help."


def build_notes(problem: Problem, model: Model, fit: Fit, accepted_count: int) -> tuple[str, ...]:
    """Return the notes for a run. `accepted_count` excludes the known matches."""
    notes = []
    if len(problem.known) < len(problem.cascade) and accepted_count <= NEGLIGIBLE_SHARE * len(
        problem.cascade
    ):
        amount = "Next to nothing" if accepted_count else "Nothing"
        if known_count := len(problem.known):
            matches = "match" if known_count == 1 else f"{known_count:,} matches"
            amount += f" beyond the {matches} given as known"
        notes.append(f"{amount} could be identified. {_explain_failure(problem, model, fit)}")
    else:
        notes += describe_fit(problem, fit)
    if fit.horizon is not None and problem.horizon is None:
        notes.append(
            f"The cascade looks cut off at depth {fit.horizon}, so its last generation is not "
            "taken to have spread to no one. If it really ended there, give a horizon of "
            f"{fit.horizon + 1}."
        )
    if problem.observed.onset is not None and not model.time_bins.is_dated:
        cause = (
            "a horizon cuts by depth"
            if problem.horizon is not None
            else "no case is dated after its infector"
        )
        notes.append(f"The onset times were not used, since {cause}.")
    return tuple(notes)


def describe_contradictions(
    problem: Problem, fit: Fit, partner: np.ndarray, probability: np.ndarray, bits: np.ndarray
) -> tuple[str, ...]:
    """Return a note on the known matches that the attributes or the other cases contradict.

    `partner` and `probability` are each case's best guess, and `bits` its attributes' evidence.
    """
    cascade, contradicted = problem.cascade, []
    for u, v in problem.known.items():
        relatives = [each for each in (cascade.parent[u], *cascade.children(u)) if each >= 0]
        confident = partner[relatives][probability[relatives] > 0.5]
        expected_count = len(problem.known) * (1 - fit.s) ** len(confident)
        is_detached = not np.isin(confident, problem.network.neighbours(v)).any()
        if (is_detached and expected_count < 2 * NOTABLE_SHARE) or (bits[u] < -1).any():
            contradicted.append(cascade.labels[u])
    if not contradicted:
        return ()
    return (
        f"Check the known match of {format_labels(contradicted)}: the attributes disagree, or no "
        "neighbour in the cascade is matched to a neighbour in the network. It was kept as given.",
    )


def describe_fit(problem: Problem, fit: Fit) -> list[str]:
    """Return notes on what a successful fit found unusual."""
    notes = []
    if fit.settled * fit.related < HIGH_SHARE:
        notes.append("The fit is doubtful, so the probabilities have been lowered.")
    if fit.placed < HIGH_SHARE:
        notes.append(f"The search found a place for {format_percent(fit.placed)} of the cascade.")
    if fit.rivals:
        notes.append(
            "Part of the cascade also fits elsewhere in the network, and shares its probability."
        )
    notes += [
        f"{name} agrees between the two sides no better than chance, so it counted for little."
        for name, reliability in fit.reliability.items()
        if reliability < 2 * NOTABLE_SHARE
    ]
    if fit.unreported > NOTABLE_SHARE:
        notes.append("Some cases seem to have been infected by way of someone unreported.")
    if fit.absent > NOTABLE_SHARE:
        notes.append(
            f"About {format_percent(fit.absent)} of the cases seem not to be in the network."
        )
    for name, given, fitted in (("s", problem.s, fit.s), ("q", problem.q, fit.q)):
        if name not in problem.estimated and fitted < given - NOTABLE_CHANGE:
            notes.append(f"The data contradict {name} = {given:.3g}, so {fitted:.2f} was used.")
    return notes


def _explain_failure(problem: Problem, model: Model, fit: Fit) -> str:
    """Return the likeliest cause of a failure. With no case assigned, s is not identifiable."""
    network, shape_alone = model.problem.network, not problem.observed.attributes
    advice = ATTRIBUTE_ADVICE if shape_alone else "More attributes, or finer ones, would help."
    has_evidence = fit.evidence > tuning.MIN_LOG_EVIDENCE
    is_forest = 0 < network.edge_count == len(network) - model.network_model.component.max() - 1
    # One tree fits loosely in any other, so only a close fit counts against this cause.
    if is_forest and shape_alone and not (has_evidence and fit.s > tuning.MIN_CLOSE_FIT_S):
        return (
            "The network is itself a tree or a forest, like a second cascade. Two cascades among "
            "the same people seldom take the same edges, so give the network of contacts instead."
        )
    if has_evidence and fit.rivals:
        return (
            f"The network repeats itself, and the cascade fits more than one part of it. {advice}"
        )
    if has_evidence and min(fit.placed, fit.settled) > HIGH_SHARE:
        return (
            f"The cascade fits, but each case has several partners that fit about as well. {advice}"
        )
    excess_degree = float(model.degrees.end_share @ model.degrees.excess_degree)
    is_small = len(problem.cascade) < MIN_TREE_SIZE * problem.cascade.root_count
    if shape_alone and excess_degree > MAX_EXCESS_DEGREE and not is_small:
        return (
            f"The network is too dense for shape alone: a case has about {excess_degree:.0f} other "
            f"contacts, and a tree fits among them in many ways. {advice}"
        )
    obstacle = find_obstacle(problem) if shape_alone else None
    if obstacle and ("s" not in obstacle.options_to_raise or "s" not in problem.estimated):
        return f"{obstacle.sentence} {advice}"
    if has_evidence and fit.settled < HIGH_SHARE:
        return f"Parts of the cascade fit, but they could not all be fitted at once. {advice}"
    if has_evidence:
        return f"Only a small part of the cascade could be placed. {advice}"
    return (
        "The cascade fits this network no better than it would an unrelated one. The two may be "
        f"unrelated, or too many edges or cases may be missing. Unless they are unrelated, "
        f"{advice[0].lower()}{advice[1:]}"
    )
