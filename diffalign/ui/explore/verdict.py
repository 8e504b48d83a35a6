"""One plain sentence on why a run looks as it does, and which control to move."""

from dataclasses import dataclass

from diffalign import theory
from diffalign.aligners.explanations.diagnosis import find_obstacle
from diffalign.aligners.methods import FINITE_SIZE, POSTERIOR
from diffalign.aligners.result import Alignment
from diffalign.aligners.score import Score
from diffalign.experiments.trials import Setting
from diffalign.formatting import format_percent
from diffalign.model.simulation import Simulation
from diffalign.ui.components.messages import escape_markdown, use_greek_symbols
from diffalign.ui.state.settings import Settings

MIN_CORRECT_SHARE = 0.05
MIN_USEFUL_L = 5
MIN_USEFUL_N = 500


@dataclass(frozen=True)
class Verdict:
    """`kind` is "success", "many_wrong", "few_correct" or "extinct", and `sentence` is Markdown."""

    kind: str
    sentence: str


def build_verdict(settings: Settings, run: Simulation, result: Alignment, score: Score) -> Verdict:
    """Classify the result, and name its likely cause and a control that changes it."""
    aligner, size = settings.aligner, run.outbreak_size
    matched_count = score.correct + score.wrong
    max_wrong_share = max(0.2, 2 * settings.error_rate) if aligner.gives_probabilities else 0.2
    many_wrong = score.wrong > max(max_wrong_share * matched_count, 0.02 * score.attempted)
    few_correct = score.correct < MIN_CORRECT_SHARE * score.attempted
    share = f"**{format_percent(score.correct / score.attempted)}**"
    # Use the supercritical takeoff size, since it is 1 for a subcritical setting.
    if size < Setting(n=settings.n).takeoff_size:
        reach = "never left its source" if size == 1 else f"died out after {size} vertices"
        return Verdict("extinct", f"The cascade {reach}{_explain_extinction(settings)}")
    if not aligner.built_in:
        # There is no diagnosis for a user's method.
        wrong = f"**{format_percent(score.wrong / score.attempted)}**"
        kind = "many_wrong" if many_wrong else "few_correct" if few_correct else "success"
        return Verdict(
            kind,
            f"{escape_markdown(aligner)} got {share} of this cascade right, and {wrong} wrong.",
        )
    if many_wrong:
        return Verdict(
            "many_wrong", f"Many matches are wrong because {_explain_wrong_matches(settings)}"
        )
    if few_correct:
        amount = "Little" if matched_count else "Nothing"
        return Verdict(
            "few_correct",
            f"{amount} is matched because {_explain_missing_matches(settings, result)}",
        )
    opening = f"{_list_evidence_sources(settings)} identified {share} of"
    if aligner.gives_probabilities:
        advice = "The missing had no guess sure enough for this **error rate**."
        return Verdict("success", f"{opening} this whole cascade. {advice}")
    advice = f"The grey ones have too little shape below them: try **{POSTERIOR}**."
    return Verdict("success", f"{opening} the vertices tried in this cascade. {advice}")


def _uses_classes(settings: Settings) -> bool:
    return settings.classes > 1 and settings.aligner.uses("attributes")


def _list_evidence_sources(settings: Settings) -> str:
    sources = ["classes"] * _uses_classes(settings)
    sources += ["onsets"] * (settings.delay > 0 and settings.aligner.uses("time"))
    return (
        " and ".join([", ".join(["Shape", *sources[:-1]]), sources[-1]])
        if sources
        else "Shape alone"
    )


def _explain_extinction(settings: Settings) -> str:
    growth = settings.lam * settings.q
    if growth <= 1:
        return (
            f", because each vertex passes it on to only λq = {growth:.2f} others on average: "
            "raise **λ** or **q** until λq is above 1."
        )
    if not settings.skip:
        return (
            " by bad luck, which leaves too little shape to recognise: press **New draw**, or "
            "turn on **Skip cascades that die out**."
        )
    return (
        f", like every draw before it, because λq = {growth:.2f} is barely enough to spread on "
        "this network: raise **λ** or **q**."
    )


def _explain_wrong_matches(settings: Settings) -> str:
    if settings.aligner.uses("log_threshold") and settings.log_threshold is not None:
        return "chance pairs of subtrees pass your threshold: raise **Threshold**, or clear it."
    if settings.aligner.as_published:
        log_threshold = theory.paper_log_threshold(settings.n, **settings.model, l=settings.l)
        return (
            f"the paper's threshold, made for huge n, is only {log_threshold:.2g} in logs here, "
            f"so chance pairs of subtrees pass: choose **{FINITE_SIZE}**, with **l** near 8."
        )
    if settings.base != Settings.base:
        return (
            "this network's short cycles and hubs make unrelated vertices look alike: choose the "
            "Erdős–Rényi **base network**, or raise **s** and **q**."
        )
    return "one misplaced vertex misleads its relatives too: press **New draw** to see how often."


def _explain_missing_matches(settings: Settings, result: Alignment) -> str:
    growth_condition, similarity_condition, _ = theory.conditions(**settings.model)
    if _uses_classes(settings):
        return "too many people share each class and a like shape: raise **Classes**, or **s**."
    obstacle = find_obstacle(result.problem)
    if (
        similarity_condition.holds
        and growth_condition.holds
        and (cause := _explain_incomplete_observation(settings, result))
    ):
        return cause
    if obstacle:
        controls = " or ".join(
            f"**{use_greek_symbols(name)}**" for name in obstacle.options_to_raise
        )
        return f"{obstacle.cause}: raise {controls}."
    if settings.aligner.uses_criteria and (cause := _explain_low_power(settings)):
        return cause
    if settings.base != Settings.base:
        return (
            "this network's short cycles and hubs blur the shapes that the test compares: choose "
            "the Erdős–Rényi **base network**, or raise **s** and **q**."
        )
    if similarity_condition.value < 0.8:
        return (
            "at this n, subtrees this noisy look no more like their partners than like strangers: "
            "raise **s** and **q** towards 1."
        )
    if growth_condition.value > 3:
        return (
            f"the cascade fills the network in {result.cascade.height} generations, which leaves "
            "its subtrees too short to recognise: lower **λ**, or raise **n**."
        )
    if settings.n < MIN_USEFUL_N:
        return "the cascade runs out of vertices before it grows a telling shape: raise **n**."
    if settings.aligner.gives_probabilities:
        return "few guesses are sure enough to accept: raise **s**, **q** or the **error rate**."
    return (
        "few vertices here have the three well-grown children that a first match needs: raise "
        f"**d_max** or **λ**, or choose **{POSTERIOR}**."
    )


def _explain_incomplete_observation(settings: Settings, result: Alignment) -> str | None:
    """Return advice if the observation process departs from the paper's model."""
    reads_classes = settings.aligner.uses("attributes")
    remedy = "add **Classes**" if reads_classes else f"choose **{POSTERIOR}** with some **Classes**"
    if settings.unreported:
        return f"unreported cases tear the shapes apart: lower **Unreported**, or {remedy}."
    if len(result.cascade) == settings.max_size:
        return f"observation stops before the shapes have grown: raise **Max size**, or {remedy}."
    if settings.delay and not settings.aligner.uses("time"):
        return (
            "with uneven delays the tree is no longer the one that the test expects: lower "
            f"**Delay**, or choose **{POSTERIOR}**."
        )
    return None


def _explain_low_power(settings: Settings) -> str | None:
    if settings.log_threshold is not None:
        return "few true pairs of subtrees pass your threshold: lower **Threshold**, or clear it."
    if settings.aligner.as_published:
        return (
            "the paper's ratio expects subtrees that grow for ever, and those of a finite cascade "
            f"are too thin to pass its threshold: choose **{FINITE_SIZE}**."
        )
    if settings.l < MIN_USEFUL_L:
        return f"tests with l = {settings.l} see too little to tell subtrees apart: raise **l**."
    return None
