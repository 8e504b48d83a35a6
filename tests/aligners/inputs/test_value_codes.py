"""Equivalent values get equal codes, and no other values do."""

import numpy as np
import pandas as pd
import pytest

from diffalign.aligners.inputs.value_codes import encode_values
from diffalign.model.bands import parse_lower_bounds
from diffalign.model.columns import build_column
from diffalign.model.spelling import have_same_unit

AGES = list(range(100))


def encode(case_values, vertex_values, is_quantity=False):
    return encode_values(build_column(case_values), build_column(vertex_values), is_quantity)


def find_equal_vertices(*arguments):
    pair = encode(*arguments)
    return [np.flatnonzero((pair.vertex_codes == c) & (c >= 0)).tolist() for c in pair.case_codes]


@pytest.mark.parametrize(
    "bands",
    [
        ["0_17", "18_64", "65_plus"],
        ["[0,18)", "[18,65)", "[65,Inf)"],
        ["(-Inf,17]", "(17,64]", "(64, Inf]"],
        ["(-0.001, 17.0]", "(17.0, 64.0]", "(64.0, 99.0]"],
        ["[0,17]", "(17,64]", "(64,1e+02]"],
        ["under_18", "age_18_to_64", "65 years and over"],
        ["00-17 yrs", "18 - 64", ">=65"],
    ],
)
def test_each_band_contains_exactly_its_ages(bands):
    assert find_equal_vertices(bands, AGES) == [AGES[:18], AGES[18:65], AGES[65:]]


@pytest.mark.parametrize("right", [True, False])
def test_intervals_agree_with_pandas(right):
    values = np.random.default_rng(0).integers(-40, 200, 60) / 4
    bands = pd.cut(values, np.arange(-15, 60, 7.5), right=right)
    pair = encode([str(band) for band in bands], values.tolist())
    assert pair.case_codes.tolist() == pair.vertex_codes.tolist()
    assert len(set(pair.case_codes)) == len(set(bands))


@pytest.mark.parametrize("outlier", ["18+", "20-59", "about 40"])
@pytest.mark.parametrize("column", [[25, 31, 47, 52], ["20-29", "30-39", "40-49", "50-59"]])
def test_one_outlying_value_is_reported_and_does_not_change_the_others(column, outlier):
    expected = find_equal_vertices(column, AGES, True)
    assert find_equal_vertices([*column, outlier], AGES, True) == [*expected, []]
    assert encode([*column, outlier], AGES, True).unused_values == (outlier,)
    assert encode(AGES, [*column, outlier], True).unused_values == (outlier,)


def test_one_exact_age_among_bands_joins_its_band():
    assert find_equal_vertices(["20-29", "20-29", 25], AGES) == [AGES[20:30]] * 3


@pytest.mark.parametrize("separator", "-_ ")
def test_room_numbers_are_not_bands(separator):
    rooms = [f"{floor}{separator}{room}" for floor in range(1, 13) for room in range(1, 13)]
    assert find_equal_vertices(rooms[::7], rooms) == [[v] for v in range(0, len(rooms), 7)]
    assert find_equal_vertices([rooms[35]], rooms) == [[35]]
    assert parse_lower_bounds(rooms) is None


def test_latin_accents_are_ignored_and_other_scripts_keep_their_marks():
    assert find_equal_vertices(["Bogotá", "かき"], ["かぎ", "BOGOTA", "かき"]) == [[1], [2]]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Age (months)", "Age (years)", False),
        ("Age (months)", "age", False),
        ("Weight [kg]", "weight (lbs)", False),
        ("Age (yrs)", "age_years", True),
        ("Patient's age", "Age group", True),
        ("height", "Height (cm)", True),
    ],
)
def test_units_in_column_names(first, second, expected):
    assert have_same_unit(first, second) is expected
