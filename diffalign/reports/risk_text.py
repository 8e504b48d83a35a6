"""The sentences of a risk report. They contain column names and counts, and never a cell or id."""

from collections.abc import Iterable

from diffalign.formatting import format_count, format_percent
from diffalign.risk.findings import MIN_CASE_COUNT, MIN_OUTBREAK_COUNT, Findings, find_max_risk
from diffalign.risk.measures import Risk, format_interval
from diffalign.risk.onsets import format_resolution
from diffalign.risk.outbreaks import OutbreakModel
from diffalign.risk.preparation import RiskSetup
from diffalign.risk.releases import Release

TERMS = (
    '"Guessed right" counts the cases whose likeliest person is the right one. "Named with '
    'confidence" counts those of them that are also accepted within the error rate, or whose row '
    "fits only one person. The ranges are 95% intervals, with the outbreak as the unit. For a real "
    "cascade the figures are the attacker's own probabilities, with the case as the unit."
)
DISCLAIMER = "This is what one method achieves, so the true risk can be higher."


def build_summary(findings: Findings) -> list[str]:
    """Return the headline or the reason for having none, then its basis and what it omits."""
    if findings.needs_choice:
        return [_describe_choice(findings)]
    unused = list(filter(None, [describe_unused(findings.setup)]))
    real = next((risk for risk in findings.compared if risk.is_real), None)
    if not findings.has_enough_data:
        sentences = [_describe_shortfall(findings)]
        if real:
            # A low figure without simulations to support it must not lead.
            sentence = f"{_describe_real(findings.setup, real)}."
            sentences.insert(0 if real.guessed.value > 0.5 else 1, sentence)
        return [*sentences, *unused, DISCLAIMER]
    risk = find_max_risk([risk for risk in findings.compared if not risk.is_real])
    guessed, identified = format_percent(risk.guessed.value), format_percent(risk.identified.value)
    interval = f"95% interval {format_interval(risk.guessed)}"
    if real and real.guessed.value >= risk.guessed.value:
        headline = (
            f"{_describe_real(findings.setup, real)}. In simulated outbreaks released like it, "
            f"they guess right for {guessed} ({interval}) and name {identified}, from "
            f"{_describe_release(risk.release)}."
        )
    elif real:
        # The attacker's own probabilities can be too low, so the higher figure comes first.
        headline = (
            f"In outbreaks released like {_describe_cascade(findings.setup)}, someone who holds "
            f"this network could guess right for {guessed} of the cases ({interval}), and name "
            f"{identified} with confidence, from {_describe_release(risk.release)}. In that "
            f"cascade itself they expect to guess right for {format_percent(real.guessed.value)}, "
            f"and to name {format_percent(real.identified.value)}."
        )
    else:
        headline = (
            f"Someone who holds this network could guess right for {guessed} of the cases "
            f"({interval}), and name {identified} with confidence, from "
            f"{_describe_release(risk.release)}."
        )
    basis = (
        f"The simulations are {findings.outbreaks:,} outbreaks of {format_sizes(risk)} "
        f"cases. In the worst, {format_percent(risk.worst_outbreak)} were guessed."
    )
    if known_count := findings.setup.attacker.known_count:
        basis += f" The figures include {format_count(known_count, 'case')} known in advance."
    return [headline, basis, *unused, DISCLAIMER]


def describe_unused(setup: RiskSetup) -> str | None:
    """Return a sentence that names every column that the attacker did not use, if there is one."""
    groups = {
        "cascade": setup.inventory.cascade_only,
        "people": setup.inventory.network_only,
        "contacts": setup.unused_edge_columns,
    }
    clauses = [f"{join_names(names)} (of the {side})" for side, names in groups.items() if names]
    clauses += [f"{names} (not read)" for names in setup.unread_columns]
    return f"Not counted: {'; '.join(clauses)}." if clauses else None


def build_warnings(findings: Findings) -> list[str]:
    """Return what could make the figures too low or irrelevant."""
    setup = findings.setup
    warnings = [
        f"{name} alone singles out {format_percent(column.unique_share)} of the people. Released, "
        "it is as good as their names."
        for name, column in setup.full.columns.items()
        if column.is_identifying
    ]
    if not setup.full.columns and not findings.needs_choice:
        warnings.append(
            "No attributes were counted. Any that are released with the tree, such as age and "
            "sex, would raise the risk, often from almost none to most of the cases."
        )
    if findings.is_size_capped:
        warnings.append(
            "Whole outbreaks on this network are too large to try, and can give away far more "
            "than these. Set the size to that of your release."
        )
    if findings.unpaired_risk and findings.highest:
        warnings.append(
            f"The cascade also has {join_names(setup.inventory.cascade_only)}. Someone who also "
            f"knew that of everyone could guess right for about "
            f"{format_percent(findings.unpaired_risk.guessed.value)} in the simulations."
        )
    if setup.exposure and (shared_count := int((setup.exposure.id_partner >= 0).sum())):
        conclusion = (
            "Their links are contacts there too, so those cases are not anonymous at all."
            if setup.exposure.has_real_ids
            else "If they mean the same people, those cases are not anonymous at all."
        )
        warnings.append(
            f"{shared_count:,} of the cascade's ids are also ids of the network. {conclusion}"
        )
    return warnings


def build_notes(findings: Findings) -> list[str]:
    """Return the assumptions."""
    setup, notes = findings.setup, []
    if findings.outbreaks:
        sizes = format_sizes(findings.baseline)
        notes.append(f"Unless a row says otherwise, each outbreak has {sizes} cases.")
    notes += describe_model(setup, findings.model, setup.full)
    if setup.full.columns:
        unique_count = int((setup.full.group_size == 1).sum())
        notes.append(
            f"Of the network's {len(setup.network):,} people, {unique_count:,} have a row that "
            f"nobody else has, in these columns: {', '.join(setup.full.columns)}."
        )
    return notes


def describe_model(setup: RiskSetup, model: OutbreakModel, release: Release) -> list[str]:
    """Return sentences on the outbreaks that were simulated and the attacker that was tested."""
    scenario = model.scenario
    if scenario.follows_contacts:
        timing = f"with onsets {model.lag:,.0f} s after infection on average"
    else:
        timing = f"after delays that vary by {model.delay:g} of their mean"
    method = "diffalign's posterior" + " or a lookup of the onsets" * scenario.follows_contacts
    sentences = [
        f"Outbreaks start at a random person and follow {scenario.description}. They cross a "
        f"contact with mean chance q = {model.q:g}, {timing}. Those that died out before "
        f"{format_count(model.min_size, 'case')} were drawn again. A larger outbreak, or a higher "
        "q, can give more away.",
        f"The attacker tested knows s = {model.s:g} of the contacts and every counted column of "
        f"every person, and uses {method}. They do not otherwise know who is a case "
        "or when anyone fell ill. Simulated releases have random ids.",
    ]
    if len(setup.scenarios) > 1:
        options = "; ".join(scenario.description for scenario in setup.scenarios)
        sentences.insert(1, f"No materially higher risk was found among: {options}.")
    if renamed := {name: other for name, other in setup.inventory.pairs.items() if name != other}:
        pairs = join_names(f"{name} with {other}" for name, other in renamed.items())
        sentences.append(f"The attacker compares {pairs}.")
    if model.cascades > 1:
        sentences.append(f"Each release has {model.cascades:,} trees over the same people.")
    if release.dates:
        resolution = release.onset_resolution
        precision = f"given {format_resolution(resolution)}" if resolution else "exact"
        days = model.serial_interval / 86_400
        scale = "" if scenario.follows_contacts else f", and a generation takes {days:.3g} days"
        sentences.append(f"Simulated onsets are {precision}{scale}.")
    if setup.time_unit:
        sentences.append(f"Times that are plain numbers are taken to be {setup.time_unit}.")
    if 0 < setup.full.cut < 1:
        sentences.append(
            f"Like the cascade given, they lack {format_percent(setup.full.cut)} of their links."
        )
    if setup.options.horizon is not None:
        sentences.append(f"Only cases down to depth {setup.options.horizon} are released.")
    return sentences


def format_sizes(risk: Risk) -> str:
    """Return the range of the outbreaks' sizes, such as "40 to 150"."""
    sizes = [len(attack.depth) for attack in risk.attacks]
    return " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))


def join_names(names: Iterable[str]) -> str:
    """Return "a, b and c"."""
    *others, last = [*names] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _describe_cascade(setup: RiskSetup) -> str:
    assert setup.cascade is not None
    cases, links = len(setup.cascade), len(setup.cascade.links)
    return f"the cascade given, of {format_count(cases, 'case')} and {format_count(links, 'link')}"


def _describe_real(setup: RiskSetup, risk: Risk) -> str:
    return (
        f"In {_describe_cascade(setup)}, someone who holds this network could guess right for "
        f"about {format_percent(risk.guessed.value)} of the cases, and name "
        f"{format_percent(risk.identified.value)} with confidence"
    )


def _describe_release(release: Release) -> str:
    parts = join_names([*release.columns, *["dates"] * release.dates])
    if release.cut == 1:
        return f"{parts} alone" if parts else "nothing but their number"
    return f"the tree with {parts}" if parts else "the tree's shape alone"


def _describe_choice(findings: Findings) -> str:
    inventory, risk = findings.setup.inventory, findings.unpaired_risk
    assert risk is not None
    candidates = ""
    if inventory.network_only:
        candidates = f" The people's unpaired columns are {join_names(inventory.network_only)}."
    return (
        f"No figure is given yet: the cascade has {join_names(inventory.cascade_only)}, which "
        "could not be compared with the people's columns. Someone who could compare that would "
        f"guess right for about {format_percent(risk.guessed.value)} of the cases.{candidates} "
        "Add or pair the missing columns, or select the attributes that count. This does not mean "
        "safe."
    )


def _describe_shortfall(findings: Findings) -> str:
    if findings.outbreaks < findings.trials:
        cause = (
            f"at q = {findings.model.q:g}, outbreaks on this network almost never reach "
            f"{format_count(findings.model.min_size, 'case')}. Try a smaller size or a higher q"
        )
    else:
        cause = (
            f"it takes {MIN_OUTBREAK_COUNT} outbreaks and {MIN_CASE_COUNT} cases, and there were "
            f"{findings.outbreaks:,} and {findings.case_count:,}. Raise the number of trials"
        )
    return f"Too little to go on, so no figure is given: {cause}. This does not mean safe."
