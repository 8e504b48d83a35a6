"""Programs that follow the docs and notebooks of any release keep working."""

from importlib import import_module

import pytest

import diffalign

RELEASED_NAMES = {
    "": "Cascade InputError LimitError Network align estimate_cost estimate_parameters export_run "
    "log_likelihood_ratio p_sequence read_cascade read_matches read_network reidentifiability "
    "simulate sweep MethodError add_people find_threshold preview risk_report save_figure "
    "worked_ratio",
    ".examples": "faq",
    ".experiments.scrub": "scrub",
    ".model.town": "invented_outbreak",
    ".plots.saving": "setting_parameters",
    ".plots.scrub": "scrub_figure",
    ".teaching.lesson": "lesson_page",
    ".aligners.ratio": "log_likelihood_ratios",
    ".aligners.tree_pairs": "roots_matched",
    ".experiments.power": "measured_power power_by_depth",
    ".experiments.scaling": "rates_by_depth read_study",
    ".experiments.story": "CRITERIA DOWNWARD RESULT SPREADING Step example_story",
    ".experiments.sweeps": "read_sweep summarize",
    ".experiments.trials": "Setting Trial pool run_trials",
    ".plots.evidence": "evidence_figure",
    ".plots.rates": "rates_figure",
    ".plots.story": "match_table story_figure",
    ".plots.theory": "region_figure scaling_figure sequence_figure",
    ".plots.tree": "tree_figure",
    ".plots.tree_test": "power_figure",
    ".theory": "assumed_power conditions depth_bounds extinction_probability p_limit p_sequence "
    "paper_d_max paper_l paper_l_plus paper_log_threshold",
}


@pytest.mark.parametrize(("module", "names"), RELEASED_NAMES.items(), ids=RELEASED_NAMES)
def test_a_released_name_still_imports(module, names):
    imported = import_module(f"diffalign{module}")
    assert [name for name in names.split() if not hasattr(imported, name)] == []


def test_every_top_level_name_loads():
    assert [getattr(diffalign, name).__name__ for name in diffalign.__all__] == diffalign.__all__
