"""Pairing the attributes of a cascade with those of a network."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from diffalign import Cascade, InputError, Network
from diffalign.aligners.inputs.observations import build_observations, find_default_pairs
from diffalign.aligners.inputs.pairing import find_unmatched_values, suggest_pairs
from diffalign.model.bands import parse_lower_bounds
from diffalign.model.columns import build_column


def build_graphs(case_columns, vertex_columns, **edge_attributes):
    """A path of cases and a path of vertices, with those columns."""
    case_values, vertex_values = (
        {k: build_column(v) for k, v in each.items()} for each in (case_columns, vertex_columns)
    )
    m, n = (len(next(iter(each.values()), "abc")) for each in (case_values, vertex_values))
    weights = {name: np.array(values, float) for name, values in edge_attributes.items()}
    network = Network.from_edges(
        [(v, v + 1) for v in range(n - 1)], range(n), vertex_values, weights
    )
    return Cascade.from_parents(np.arange(m) - 1, range(m), case_values), network


def find_equal_vertices(case_values, vertex_values):
    """For each case, the vertices that have its value."""
    (found,) = build_observations(
        *build_graphs({"age": case_values}, {"age": vertex_values}), ["age"]
    ).attributes
    return [np.flatnonzero((found.vertex_codes == c) & (c >= 0)).tolist() for c in found.case_codes]


@pytest.mark.parametrize(
    ("case_values", "vertex_values", "expected"),
    [
        (["Ward A", " ward  b."], ["WARD B", "ward_a"], [[1], [0]]),
        ([34, 7.0], ["07", "34 years", "x"], [[1], [0]]),
        (["M", "f", "U"], ["Female", "male"], [[1], [0], []]),
        (["M", "male", "F"], ["female", "M", "Male"], [[1, 2], [1, 2], [0]]),
        (["A", "AB"], ["A", "B", "AB"], [[0], [2]]),
        (["M", "x"], ["Married", "Minor", "x"], [[], [2]]),
        ([True, False], ["N", "Y"], [[1], [0]]),
        (["unknown", None, "a"], ["Unknown", None, "a"], [[], [], [2]]),
        (["30-39", "80+", "<5"], [29, 30, 39.5, 40, 80, 4, 5], [[1, 2], [4], [5]]),
        ([40, 39], ["30-40", "40-50"], [[1], [0]]),
        ([30, 31], ["(20, 30]", "(30, 40]"], [[0], [1]]),
        (["30–34", "35 to 39", "40s"], ["[30,40)", "40-44", "45-49"], [[0], [0], [1, 2]]),
        ([34, "90+"], [34, 35, 93], [[0], [2]]),
    ],
)
def test_values_that_mean_the_same_are_equal_and_no_others(case_values, vertex_values, expected):
    assert find_equal_vertices(case_values, vertex_values) == expected


def test_near_misses_count_for_quantities_alone():
    case_values = {"age": [30, "about 40", 50], "household": [1, 2, 2]}
    age, household = build_observations(
        *build_graphs(case_values, {"age": [31, 40, 50], "household": [1, 1, 2]})
    ).attributes
    assert age.number[age.vertex_codes].tolist() == [31, 40, 50]
    assert (age.case_codes[1], household.number) == (-1, None)


def test_ids_and_names_are_left_out_and_exact_ages_are_used():
    people = np.arange(100)
    columns = {
        "Age": (people * 7 % 90).tolist(),
        "Patient ID": (people // 2).tolist(),
        "name": [f"Name {v % 40}" for v in people],
        "badge": [f"B{v}" for v in people],
        "country": ["NZ"] * 100,
    }
    case_values = {name: values[:20] for name, values in columns.items()} | {"ward": [1] * 20}
    cascade, network = build_graphs(case_values, columns, minutes=[1] * 99)
    assert find_default_pairs(cascade, network) == {"Age": "Age"}
    assert list(find_default_pairs(cascade, network, nearly_unique=True)) == ["Age", "badge"]
    used, left_out, unpaired, weight = build_observations(cascade, network).notes
    assert used == "Attributes used: Age."
    assert all(f"{name} (" in left_out for name in ("Patient ID", "name", "badge", "country"))
    assert "only the cascade has 'ward'" in unpaired
    assert "'minutes', which is not used" in weight
    assert [each.name for each in build_observations(cascade, network, ["badge"]).attributes] == [
        "badge"
    ]
    assert build_observations(cascade, network, ()).attributes == ()


def test_columns_pair_by_topic_or_where_one_has_no_name_by_values():
    case_values = {
        "Age group": ["0-9", "10-19"],
        "Gender": ["F", "M"],
        "unit": ["x", "y"],
        "k": [1, 2],
    }
    vertex_values = {
        "sex": list("FMFM"),
        "age": [5, 15, 6, 7],
        "column 2": list("xyxy"),
        "j": [1] * 4,
    }
    cascade, network = build_graphs(case_values, vertex_values)
    assert find_default_pairs(cascade, network) == {
        "Age group": "age",
        "Gender": "sex",
        "unit": "column 2",
    }
    assert (
        build_observations(cascade, network, {"k": "j"}).notes[0]
        == "Attributes used: k (with the network's j)."
    )


def test_columns_that_share_no_value_are_left_out_with_examples():
    found = build_observations(*build_graphs({"sex": [1, 2]}, {"sex": ["F", "M", "F"]}))
    assert found.attributes == ()
    assert "share no value: one has 1.0, and the other F" in found.notes[0]


def test_onsets_are_days_and_are_no_attribute():
    cascade, network = build_graphs({"t": ["1970-01-03", None]}, {"t": ["1970-01-03", "x", "x"]})
    found = build_observations(replace(cascade, time="t"), network)
    np.testing.assert_array_equal(found.onset, [2, np.nan])
    assert found.attributes == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attributes": 3}, "attributes must be a list"),
        ({"attributes": [3]}, "attributes takes a column's name"),
        ({"attributes": ["height"]}, "no attribute 'height' on the cascade, only 'when'"),
        ({"attributes": {"when": "age"}}, "no attribute 'age' on the network, nor any other"),
        ({"time": "when"}, "'when' has '01/03/2024'.*day_first"),
        ({"time": ["when"]}, "time takes a column's name"),
        ({"weight": "hours"}, "no attribute 'hours' on the network's edges"),
        ({"weight": "signed"}, "'signed' is -1 between 1 and 2"),
        ({"weight": "nil"}, "0 or blank on every edge"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        build_observations(
            *build_graphs({"when": ["01/03/2024"]}, {}, signed=[1, -1], nil=[0, np.nan]), **options
        )


def test_lower_edges():
    np.testing.assert_array_equal(
        parse_lower_bounds(["under 5", "20-29", None, 7]), [0, 20, np.nan, 7]
    )
    assert parse_lower_bounds(["20-29", "adult"]) is None


@pytest.mark.slow
def test_simulated_classes_load_no_pandas():
    code = (
        "import sys, diffalign; "
        "from diffalign.aligners.inputs.observations import build_observations as build; "
        "run = diffalign.simulate(100, 3, classes=4, delay=0.5, rng=0); "
        "sys.exit(not build(run.cascade, run.network).attributes or 'pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_label_column_is_an_attribute_unless_its_values_are_unique():
    departments = {"label": ["sales", "legal"] * 5}
    assert find_default_pairs(*build_graphs(departments, departments)) == {"label": "label"}
    names = {"label": list("abcdefghij")}
    assert find_default_pairs(*build_graphs(names, names)) == {}


def test_columns_with_different_names_are_suggested_by_their_values():
    cascade, network = build_graphs(
        {"Age": [31, 47, 8], "Sex": list("FMF"), "ward": list("xyz")},
        {"Geschlecht": list("MF" * 30), "Alter": list(range(60)), "Etage": [1, 8] * 30},
    )
    assert suggest_pairs(cascade, network, {}) == {"Age": "Alter", "Sex": "Geschlecht"}
    (_, note) = build_observations(cascade, network, {"Sex": "Geschlecht"}).notes
    assert note.endswith("'Age' resembles 'Alter'.")


def test_values_without_a_counterpart_are_named():
    graphs = build_graphs({"sex": list("FMF")}, {"sex": ["männlich", "weiblich", "weiblich"]})
    assert find_unmatched_values(*graphs, "sex", "sex") == (["F"], ["weiblich"])
    assert "only the cascade has 'F'" in build_observations(*graphs).notes[1]


def test_different_units_are_paired_only_on_request_and_then_converted():
    graphs = build_graphs({"Age (months)": [11, 24, 35]}, {"Age (years)": [0, 2, 11, 24]})
    assert find_default_pairs(*graphs) == {}
    (age,) = build_observations(*graphs, {"Age (months)": "Age (years)"}).attributes
    assert age.number[age.case_codes].tolist() == [0, 2, 2]


def test_an_attribute_that_is_not_selected_is_named():
    columns = {"age": [1, 2, 3], "sex": list("FMF")}
    notes = build_observations(*build_graphs(columns, columns), ["age"]).notes
    assert notes[1] == "Not selected, though both sides have it: 'sex'."
