"""Each option is declared once, and every interface reads that declaration."""

import inspect
import math

import pytest

import diffalign
from diffalign import InputError
from diffalign.model.families import FAMILIES
from diffalign.options import BASES, OPTIONS

NUMBERS = [option for option in OPTIONS.values() if option.kind in (int, float)]


@pytest.mark.parametrize("option", OPTIONS.values(), ids=OPTIONS)
def test_a_default_is_valid_and_round_trips_through_text(option):
    assert option.check(option.default) == option.default
    assert option.parse(option.format_value(option.default), on_slider=True) == option.default


@pytest.mark.parametrize("option", NUMBERS, ids=lambda option: option.name)
def test_a_bad_number_is_refused_by_name(option):
    for value in ("1", True, math.nan, math.inf, 10**400, [1], option.low - 1):
        with pytest.raises(InputError, match=f"^{option.name} must"):
            option.check(value)
    for end, outwards in zip(option.slider or (), (-1, 1), strict=False):
        assert option.check(end) == end
        with pytest.raises(InputError, match=f"^{option.name} must"):
            option.parse(str(end + outwards), on_slider=True)


def test_a_long_seed_keeps_every_digit():
    assert OPTIONS["seed"].parse(str(2**63 - 1)) == 2**63 - 1


@pytest.mark.parametrize("name", ["align", "simulate"])
def test_the_librarys_defaults_are_the_declared_ones(name):
    for parameter in inspect.signature(getattr(diffalign, name)).parameters.values():
        if parameter.name in OPTIONS and parameter.default is not None:
            assert parameter.default == OPTIONS[parameter.name].default


def test_every_family_is_offered():
    assert list(BASES) == list(FAMILIES)
