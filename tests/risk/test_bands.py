"""Bands must contain the values that they replace."""

import numpy as np
import pytest

from diffalign.model.bands import parse_band
from diffalign.risk.bands import Intervals
from diffalign.risk.columns import SharedColumn
from diffalign.risk.onsets import floor_onsets
from diffalign.risk.releases import Release, generate_safer_releases

DECADES = np.array([f"{low}-{low + 9}" for low in range(0, 80, 10)] + ["80+"], object)
OFFSET_BANDS = np.array(["0-4", "5-14", "15-24", "25-44", "45-64", "65+", None], object)


@pytest.mark.parametrize(
    ("column", "name"),
    [
        (np.arange(90.0), "x in bands of 10"),
        (DECADES, "x in bands of 20"),
        (np.arange("1950", "2000", dtype="M8[Y]").astype("M8[s]"), "x in bands of 5 years"),
        (np.array([*"abcdefgh"], object), "a fifth of the links cut"),
    ],
)
def test_numbers_bands_and_dates_have_coarser_bands(column, name):
    full = Release("", len(column), {"x": SharedColumn("x", column, column[:0])})
    assert list(generate_safer_releases(full))[1].name == name


@pytest.mark.parametrize(
    "column", [np.arange(95.0), np.arange(40) / 10, np.arange(40) / 100, DECADES, OFFSET_BANDS]
)
def test_each_band_contains_its_values_and_bands_do_not_overlap(column):
    intervals = Intervals.from_column(column)
    assert intervals.list_widths()
    for width, count in intervals.list_widths().items():
        labels = intervals.label_bands(width)
        for label, low, high in zip(labels, intervals.low, intervals.high, strict=True):
            if not np.isnan(low):
                begin, end = parse_band(label)
                assert begin <= low < end
                assert high <= end
        bounds = np.array(sorted(map(parse_band, set(labels) - {None})))
        assert len(bounds) == count
        assert (bounds[1:, 0] >= bounds[:-1, 1]).all()


def test_weeks_begin_on_monday_and_numbers_keep_their_unit():
    dates = np.array(["2024-03-03T23:00", "2024-03-04T01:00", "NaT"], "M8[s]")
    weeks = floor_onsets(dates, 604_800, None).astype("M8[D]").astype(str)
    assert weeks.tolist() == ["2024-02-26", "2024-03-04", "NaT"]
    assert floor_onsets(np.array([6.0, 7.0]), 604_800, "days").tolist() == [0, 7]
    assert floor_onsets(np.array([59.0, 61.0]), 3600, "minutes").tolist() == [0, 60]
