"""Align an anonymous cascade with a related network."""

# The imports are lazy, so that `diffalign --help` does not wait for NumPy and Numba.
lazy from diffalign.aligners.api import align, estimate_cost
lazy from diffalign.aligners.inputs.estimation import estimate_parameters
lazy from diffalign.aligners.methods import MethodError
lazy from diffalign.aligners.ratio import log_likelihood_ratio
lazy from diffalign.aligners.upper_bound import estimate_upper_bound
lazy from diffalign.experiments.sweeps import sweep
lazy from diffalign.experiments.threshold import find_threshold
lazy from diffalign.io.readers.cascades import read_cascade
lazy from diffalign.io.readers.matches import read_matches
lazy from diffalign.io.readers.networks import read_network
lazy from diffalign.io.readers.people import add_people
lazy from diffalign.io.readers.previews import preview
lazy from diffalign.io.writers.exports import export_run
lazy from diffalign.model.cascade import Cascade
lazy from diffalign.model.network import Network
lazy from diffalign.model.simulation import simulate
lazy from diffalign.plots.saving import save_figure
lazy from diffalign.reports.release import build_release
lazy from diffalign.reports.risk import reidentifiability, risk_report
lazy from diffalign.teaching.worked import worked_ratio
lazy from diffalign.theory import p_sequence
lazy from diffalign.validation import InputError, LimitError

__version__ = "0.3.0"

__all__ = [
    "Cascade",
    "InputError",
    "LimitError",
    "MethodError",
    "Network",
    "add_people",
    "align",
    "build_release",
    "estimate_cost",
    "estimate_parameters",
    "estimate_upper_bound",
    "export_run",
    "find_threshold",
    "log_likelihood_ratio",
    "p_sequence",
    "preview",
    "read_cascade",
    "read_matches",
    "read_network",
    "reidentifiability",
    "risk_report",
    "save_figure",
    "simulate",
    "sweep",
    "worked_ratio",
]
