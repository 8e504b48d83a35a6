"""The public entry to the aligners: validate a request, forecast its cost, and run it."""

import inspect
from collections.abc import Hashable, Mapping
from dataclasses import fields, replace
from importlib import import_module
from typing import Any

from diffalign.aligners.inputs.conversion import load_cascade, load_network, needs_reader
from diffalign.aligners.inputs.observations import Observations, build_observations
from diffalign.aligners.methods import DEFAULT_METHOD, Method, MethodLike, as_method
from diffalign.aligners.problem import MAX_BYTES, MAX_SECONDS, Cost, Problem
from diffalign.aligners.result import Alignment
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.compute.threads import get_default_thread_count
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.options import (
    AlignOptions,
    SolverOptions,
    check_options,
    get_option_names,
    get_option_values,
)
from diffalign.validation import InputError, LimitError, is_member
lazy from diffalign.aligners.inputs.estimation import estimate_parameters


def align(
    cascade: Any,
    network: Any,
    lam: float | None = None,
    s: float | None = None,
    q: float | None = None,
    *,
    method: MethodLike = DEFAULT_METHOD.name,
    progress: Progress | None = None,
    **options: Any,
) -> Alignment:
    """Find the network vertex of each cascade vertex.

    Parameters
    ----------
    cascade : Cascade, networkx.DiGraph, table, path, or a list of these
        A tree or forest with edges from parent to child. A table or path goes to `read_cascade`.
        A list holds many cascades over the same people, in which one label is one person.
    network : Network, networkx.Graph, scipy.sparse.sparray, table or path
        A table, a path or a list of (u, v) or (t, u, v) tuples goes to `read_network`.
    lam, s, q : float, optional
        The model's parameters. Those omitted are estimated.
    method : str or callable
        "posterior", "finite-size", "published", or a function that takes a `Cascade` and a
        `Network` and returns {case: vertex} or {case: {vertex: probability}}.
    progress : callable, optional
        Called with the fraction of the work done. An exception raised in it cancels the run.

    Other Parameters
    ----------------
    known : mapping, optional
        Matches given in advance, as cascade label → network label.
    horizon : int, optional
        The depth at which observation stopped.
    attributes : iterable of str or mapping, optional
        The vertex attributes that both sides have, or cascade column → network column. By default
        all that share a name, except ids. `()` is shape alone. For `posterior`.
    time, weight : str, optional
        The cascade's onset attribute, and the network's edge attribute for strength of contact.
        For `posterior`.
    contact_time : str or False, optional
        The network's column or edge attribute of timestamps, or False to ignore them. By default
        they are used if the cascade has onsets. For `posterior`.
    error_rate, top_k : float, int
        The expected fraction of wrong matches to allow, and the number of partners to list for
        each case. For methods that give probabilities.
    l, d_max, log_threshold, criteria
        The test depth, the starting depth, the log of the threshold (None for the method's own)
        and the criteria in use. For `finite-size` and `published`.
    search : {"auto", "dense", "pruned"}
        "dense" evaluates every pair, and "pruned" only the promising ones.
    threads : int, optional
        The number of threads. The result does not depend on it.

    Returns
    -------
    Alignment
        The matches, with notes on how the input was used.

    Raises
    ------
    InputError
        If an argument is invalid.
    LimitError
        If the run is forecast to exceed the time or memory limit.
    MethodError
        If a user's function raises, or returns something that is not an alignment.

    Examples
    --------
    >>> from diffalign import simulate
    >>> run = simulate(n=500, lam=2.5, s=1, q=0.9, rng=0, min_size=100)
    >>> score = align(run.cascade, run.network).score(run.truth)
    >>> score.correct > score.wrong
    True
    """
    problem = build_problem(
        cascade, network, lam, s, q, method=method, progress=progress, **options
    )
    _check_cost(problem)
    report_progress = progress or ignore_progress
    try:
        result: Alignment = import_module(problem.aligner.module).solve(problem, report_progress)
    except SystemError as error:
        # Numba wraps a KeyboardInterrupt that arrives while a kernel is boxing its result.
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise
    report_progress(1.0)
    # The caller never held these graphs, so has not seen the readers' notes.
    inputs = ((cascade, problem.cascade), (network, problem.network))
    reader_notes = [
        note for source, graph in inputs if needs_reader(source) for note in graph.notes
    ]
    return replace(result, notes=(*result.notes, *problem.observed.notes, *reader_notes))


def _expand_signature(function: Any) -> None:
    """List the declared options in place of `**options`, for `help` and for completion."""
    signature = inspect.signature(function)
    *parameters, _ = signature.parameters.values()
    parameters += [
        inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
        for each in fields(AlignOptions)
    ]
    function.__signature__ = signature.replace(parameters=parameters)


_expand_signature(align)


def estimate_cost(cascade: Any, network: Any, *model: float | None, **options: Any) -> Cost:
    """Forecast the cost of `align` without running it.

    Parameters
    ----------
    cascade, network, *model, **options
        The arguments of `align`.

    Returns
    -------
    Cost
        The `seconds`, `bytes` and `search` on two cores.

    Raises
    ------
    InputError, LimitError
        As `align` would.
    """
    try:
        inspect.signature(align).bind(cascade, network, *model, **options)
    except TypeError as error:
        raise InputError(f"estimate_cost takes the arguments of align, and {error}.") from None
    return _check_cost(build_problem(cascade, network, *model, **options))


def build_problem(
    cascade: Any,
    network: Any,
    lam: float | None = None,
    s: float | None = None,
    q: float | None = None,
    *,
    method: MethodLike | None = None,
    progress: object = None,
    **keywords: Any,
) -> Problem:
    """Validate the arguments of `align`, and estimate missing parameters. None is the default."""
    for name in keywords.keys() - get_option_names(AlignOptions):
        raise TypeError(f"align() got an unexpected keyword argument {name!r}")
    aligner = as_method(DEFAULT_METHOD if method is None else method)
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function of the share done, not {progress!r}.")
    model = _check_given({"lam": lam, "s": s, "q": q})
    options = AlignOptions(**_check_given(keywords))
    cascade = load_cascade(cascade, options.time)
    network = load_network(network, options.contact_time or None, options.weight)

    horizon, height = options.horizon, cascade.post_forest.height
    if horizon is not None and horizon < height:
        raise InputError(
            f"horizon is {horizon}, but the cascade has vertices at depth {height}. "
            "The horizon is the last depth observed, with the root at depth 0."
        )
    if horizon is not None and horizon < cascade.height:
        # A union's spanning forest can be deeper than any of its trees, and no horizon cuts it.
        options = replace(options, horizon=None)
    observed = _build_observations(aligner, cascade, network, options)
    known = _get_known_positions(options.known or {}, cascade, network)
    estimated = tuple(name for name in ("lam", "s", "q") if name not in model)
    if estimated:
        estimate = estimate_parameters(cascade, network, **model, horizon=horizon)
        model |= {name: getattr(estimate, name) for name in estimated}
    return Problem(
        cascade,
        network,
        **model,
        aligner=aligner,
        known=known if aligner.uses("known") else {},
        threads=options.threads or get_default_thread_count(),
        estimated=estimated,
        observed=observed,
        **get_option_values(options, SolverOptions),
    )


def _check_given(values: Mapping[str, Any]) -> dict[str, Any]:
    return check_options(**{name: value for name, value in values.items() if value is not None})


def _check_cost(problem: Problem) -> Cost:
    """Return the method's forecast, or raise `LimitError` if it exceeds a limit."""
    cost: Cost = import_module(problem.aligner.module).forecast(problem)
    if cost.bytes > MAX_BYTES:
        memory = f"about {cost.bytes / 2**30:,.0f} GB" if cost.bytes < 2**40 else "terabytes"
        required, limit = f"{memory} of memory", f"{MAX_BYTES // 2**30} GB"
    elif cost.seconds > MAX_SECONDS:
        required = f"about {cost.seconds / 60:,.0f} minutes" if cost.seconds < 86_400 else "days"
        limit = f"{MAX_SECONDS // 60} minutes"
    else:
        return cost
    # Whoever leaves lam to be estimated has real data, in which n and lam cannot be set.
    is_real_data = "lam" in problem.estimated
    advice = _suggest_reductions(problem) if is_real_data else f"Lower {cost.limiting_options}."
    raise LimitError(
        f"{problem.method} would need {required} here, and the limit is {limit}. {advice}"
    )


def _suggest_reductions(problem: Problem) -> str:
    """Return advice on lowering the cost that applies to a fixed data set."""
    aligner, steps = problem.aligner, []
    if problem.search == "dense":
        steps.append('leave search at "auto"')
    if aligner.uses_criteria:
        steps += ["lower l or d_max", f"use the {DEFAULT_METHOD} method"]
    steps += ["keep only the people who could be cases", "drop the network's weakest contacts"]
    return f"To reduce it, {', '.join(steps)}, or align only the cascade's first generations."


def _build_observations(
    aligner: Method, cascade: Cascade, network: Network, options: AlignOptions
) -> Observations:
    """Return what `aligner` uses besides shape, or only a note on what it ignores."""
    if not aligner.built_in:
        names = ("known", "attributes", "time", "weight", "contact_time")
        unused = [name for name in names if getattr(options, name) and not aligner.uses(name)]
        note = (
            f"{aligner} is given the cascade and the network whole, so these options had no "
            f"effect: {', '.join(unused)}."
        )
        return Observations(notes=(note,) if unused else ())
    observed = build_observations(
        cascade, network, options.attributes, options.time, options.weight, options.contact_time
    )
    if aligner.uses("attributes"):
        return observed
    is_present = {
        "the onset times": observed.onset is not None or observed.post_onset is not None,
        "the weights": observed.weight is not None,
        "the contact times": observed.contacts is not None,
        "the links outside a spanning forest": len(cascade.extra_links) > 0,
    }
    unused = [attribute.name for attribute in observed.attributes]
    unused += [name for name, present in is_present.items() if present]
    note = (
        f"{aligner} keeps to shape alone, so it did not use {', '.join(unused)}. "
        f"The {DEFAULT_METHOD} method would."
    )
    return Observations(notes=(note,) if unused else ())


def _get_known_positions(
    known: Mapping[Hashable, Hashable], cascade: Cascade, network: Network
) -> dict[int, int]:
    case_by_vertex: dict[Hashable, Hashable] = {}
    for case, vertex in known.items():
        if not is_member(case, cascade.position):
            raise InputError(f"known names {case!r}, which is not in the cascade.")
        if not is_member(vertex, network.position):
            raise InputError(f"known matches {case!r} to {vertex!r}, which is not in the network.")
        if vertex in case_by_vertex:
            raise InputError(
                f"known matches both {case_by_vertex[vertex]!r} and {case!r} to {vertex!r}. "
                "A network vertex can be only one cascade vertex."
            )
        case_by_vertex[vertex] = case
    return {cascade.position[case]: network.position[vertex] for case, vertex in known.items()}
