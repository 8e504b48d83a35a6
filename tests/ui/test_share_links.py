"""Share links spell out every value, and those of version 1 open for ever."""

import re
from dataclasses import fields
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import streamlit as st

from diffalign.ui import controls
from diffalign.ui.components.sidebar import OBSERVATION_PARAMETERS
from diffalign.ui.session import ALL_PAGES, Session
from diffalign.ui.state.links import build_query, find_query_errors
from diffalign.ui.state.settings import Settings, build_shared_controls
from diffalign.ui.state.store import change_settings, get_current_settings
from tests.support.browser import parse_query

# Each was copied from Share in release 0.1.0.
VERSION_1_LINKS = (
    (Path(__file__).parents[1] / "data" / "saved_by_0.1.0" / "links.txt").read_text().split()
)
UNUSUAL = Settings(
    n=1234, lam=3.25, s=0.95, q=0.8, l=5, d_max=4, classes=5, delay=0.75, max_size=333,
    unreported=0.12, method="published", log_threshold=-1.5, error_rate=0.1, base="small-world",
    seed=77, skip=False,
)  # fmt: skip


@pytest.fixture
def follow(monkeypatch):
    """Begin a session with a link's query, and return its settings and what it could not use."""

    def followed(query):
        monkeypatch.setitem(st.session_state, "session", Session(queries={ALL_PAGES: query}))
        return get_current_settings(), find_query_errors(query, build_shared_controls().values())

    return followed


@pytest.mark.parametrize("link", VERSION_1_LINKS, ids=lambda link: urlsplit(link).path)
def test_a_version_1_link_opens_at_the_same_settings(run_page, link):
    old = parse_query(link)
    page = run_page(urlsplit(link).path.strip("/") or "explore", **old)
    assert not [each.value for each in page.warning if "link" in each.value]
    new = parse_query(page.sidebar.code[0].value)
    assert new.items() >= (old | {"v": "2"}).items()
    assert [new[name] for name in OBSERVATION_PARAMETERS] == ["1", "0.0", "auto", "0.0"]


@pytest.mark.parametrize("settings", [Settings(), UNUSUAL, Settings(lam=2 / 3)])
def test_a_link_spells_out_every_value_and_reads_back(follow, settings):
    follow({})
    change_settings(**vars(settings))
    query = build_query(build_shared_controls().values())
    assert set(query) == {"v", *(field.name for field in fields(Settings))}
    assert follow(query) == (settings, [])


@pytest.mark.parametrize(
    ("control", "values"),
    [
        (controls.declare_choices("x", ["a", "b c"], ["a"]), [(), ("b c", "a")]),
        (controls.declare_range("x", (1, 2), 0, 9), [(0, 9), (3, 3)]),
        (controls.declare_range("x", (1.0, 2.0), -5.0, 9.0), [(-1.5, 1 / 3)]),
        (controls.make_optional(controls.declare_integer("x", 0, 0, 9), "none"), [None, 0]),
        (controls.declare_text("x"), ["", "a,b &c"]),
    ],
)
def test_every_kind_of_control_reads_what_it_spells(control, values):
    assert [control.read(control.serialize(value)) for value in values] == values


def test_a_typed_link_may_be_partial_and_in_any_case(follow):
    typed = {"n": "1e4", "method": " Posterior", "s": "1"}
    assert follow(typed) == (Settings(n=10_000, method="posterior", s=1.0), [])


@pytest.mark.parametrize(
    ("name", "text"),
    [("n", "5"), ("n", "150.5"), ("lam", "nan"), ("s", "2"), ("q", ""), ("method", "os:getcwd")],
)
def test_a_bad_value_is_named_and_the_rest_kept(follow, name, text):
    settings, (fault,) = follow({name: text, "seed": "3"})
    assert settings == Settings(seed=3)
    assert fault.startswith(f"{name} must be")


def test_unknown_names_are_named_with_the_nearest_known_one(follow):
    settings, (first, second) = follow({"lambda": "4", "dmax": "3"})
    assert settings == Settings()
    assert "'lambda'. Did you mean 'lam'?" in first
    assert "'dmax'. Did you mean 'd_max'?" in second


def test_the_manual_lists_each_setting_with_its_default():
    manual = (Path(__file__).parents[2] / "docs" / "dashboard.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"^\| [^|]+ \| `(\w+)` \| .+ \| `?([^|`]+)`? \|$", manual, re.M))
    read = {name: control.parse(listed[name]) for name, control in build_shared_controls().items()}
    assert Settings(**read) == Settings()


def test_a_later_version_is_not_misread(follow):
    settings, (fault,) = follow({"v": "3", "n": "500"})
    assert settings == Settings()
    assert "up to version 2" in fault
