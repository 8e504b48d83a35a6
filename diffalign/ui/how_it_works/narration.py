"""The caption of each step of a story, computed from its run."""

import numpy as np

from diffalign.aligners.criteria.explain import CRITERION_TEXT
from diffalign.aligners.score import MISSING
from diffalign.experiments.story import (
    BASE,
    COPIES,
    CRITERIA,
    DOWNWARD,
    RELABELLING,
    SPREADING,
    UPWARD,
    Match,
    Step,
    Story,
)
from diffalign.formatting import format_count


def narrate_step(story: Story, step: Step) -> str:
    """Return the Markdown caption of `step`."""
    if step.match:
        return _describe_match(story, step.match)
    if step.chapter == SPREADING:
        return _describe_generation(story, step.depth or 0)
    describers = {
        BASE: _describe_base_graph,
        COPIES: _describe_copies,
        RELABELLING: _describe_relabelling,
        UPWARD: _describe_upward_pass,
        DOWNWARD: _describe_downward_pass,
    }
    return describers.get(step.chapter, _describe_result)(story)


def describe_provenance(story: Story) -> str:
    """Return a caption on how the run was selected, and which criteria it does not use."""
    run, unused = (
        story.run,
        [str(criterion) for criterion in CRITERIA if not story.steps_with(criterion)],
    )
    if not story.draw_count:
        origin = (
            "Chance seldom gives all four criteria on so few vertices, so this graph was made to."
        )
    elif story.matches:
        origin = f"Of {story.draw_count} random draws, this one used the most criteria."
    else:
        origin = f"None of {story.draw_count} random draws had a match, and this is the largest."
    kind = "Criterion" if len(unused) == 1 else "Criteria"
    unused_note = f" Unused here: {kind} {', '.join(unused)}." if unused else ""
    return (
        f"{origin} The matches are computed now, by finite-size at λ = {run.lam:g}, s = {run.s:g} "
        f"and q = {run.q:g}.{unused_note} Explore measures typical runs."
    )


def _describe_base_graph(story: Story) -> str:
    return (
        f"**It starts with one hidden graph**, here of {story.run.n} vertices and "
        f"{format_count(len(story.run.base_edges), 'edge')}. In the model, each pair is joined at "
        "random. Think of it as who really knows whom. Nobody ever sees it."
    )


def _describe_copies(story: Story) -> str:
    run = story.run
    first, second = (int((~kept).sum()) or "none" for kept in (run.in_first, run.in_second))
    return (
        f"**Two noisy copies are made.** Each keeps each edge with probability s = {run.s:g}. "
        f"Here the first lost {first} and the second {second}. "
        "Think of the same people on two platforms."
    )


def _describe_relabelling(story: Story) -> str:
    run = story.run
    first, second = map(len, story.source_neighbours)
    return (
        f"**The second copy's labels are shuffled, in secret.** Vertex {run.cascade.labels[0]} is "
        f"now called {run.partner[0]}. It has {format_count(first, 'neighbour')} in the first "
        f"copy and {second} in this one, which is the **network** that we get to see."
    )


def _describe_generation(story: Story, depth: int) -> str:
    run, cascade = story.run, story.run.cascade
    ending = " It goes no further, and **only the tree is kept**." * (depth == cascade.height)
    if depth == 0:
        return (
            f"**Something starts to spread in the first copy**, from vertex {cascade.labels[0]}. "
            f"It crosses each edge that it meets with probability q = {run.q:g}.{ending}"
        )
    reached = cascade.count_to_depth(depth)
    return (
        f"**Generation {depth}** adds {reached - cascade.level_start[depth]}, for {reached} of "
        f"{run.n} in all. The tree records who reached whom first, and no other edge.{ending}"
    )


def _describe_upward_pass(story: Story) -> str:
    start = min(story.result.problem.d_max, story.run.cascade.height)
    climb = f"starts at depth {start} and climbs" if start else "tries the source alone"
    return (
        "**The algorithm sees only these two.** It tests the subtree below each child against the "
        "trees round each network vertex: a pair **passes** if its likelihood ratio L is high "
        f"enough. It {climb}, with Criteria 1 to 3.{'' if story.matches else ' None is met here.'}"
    )


def _describe_match(story: Story, match: Match) -> str:
    cascade = story.run.cascade
    verdict = ":blue-badge[true]" if story.is_true(match) else ":orange-badge[false]"
    return (
        f"**Criterion {match.criterion}** matches cascade vertex **{cascade.labels[match.u]}**, at "
        f"depth {cascade.depth[match.u]}, to network vertex **{match.v}** {verdict}. "
        f"{CRITERION_TEXT[match.criterion]}"
    )


def _describe_downward_pass(story: Story) -> str:
    if not story.matches:
        return (
            "**Now it would turn back down**, from each matched parent to its children, with "
            "Criterion 4. But nothing was matched on the way up, so it has nowhere to start."
        )
    return (
        "**Now it turns back down.** Once a parent is matched, its child can only be one of a few "
        "neighbours, so one test that passes is enough. That is Criterion 4."
        + ("" if story.steps_with(4) else " Here it adds no match.")
    )


def _describe_result(story: Story) -> str:
    score = story.result.score(story.run.truth)
    attempted = format_count(score.attempted, "attempted vertex", "attempted vertices")
    if not story.matches:
        return f"**Nothing is matched**, of {attempted}. {_explain_no_matches(story)}"
    counts = (
        f"**{score.correct} correct**, {score.wrong} wrong and {score.missing} missing, of "
        f"{attempted}."
    )
    leaf_count = np.count_nonzero((score.status == MISSING) & (story.run.cascade.child_count == 0))
    if not leaf_count:
        return counts
    leaf_phrase = "is a leaf" if leaf_count == 1 else "are leaves"
    return f"{counts} Of the missing, {leaf_count} {leaf_phrase}, with no subtree to test."


def _explain_no_matches(story: Story) -> str:
    cascade, problem = story.run.cascade, story.result.problem
    requirement = "A first match needs Criterion 1"
    if cascade.child_count.max() < 3:
        return f"{requirement}, and no vertex of this cascade has three children."
    if cascade.child_count[: cascade.count_to_depth(problem.d_max)].max() < 3:
        return f"{requirement}, and no vertex down to d_max = {problem.d_max} has three children."
    return (
        f"{requirement}, and at l = {problem.l} no vertex has three children that pass the "
        "test round one network vertex."
    )
