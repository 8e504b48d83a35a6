"""The Your data page, in Streamlit's test runner."""

import re

import networkx as nx
import pytest

from diffalign.io.writers.exports import build_data_files
from diffalign.model.town import invented_outbreak
from diffalign.ui.your_data.uploads import File
from tests.support.browser import (
    find_widget,
    get_figures,
)

pytestmark = pytest.mark.slow
PATH_NETWORK = b"source,target\n1,2\n2,3\n3,4\n"


@pytest.fixture(scope="module")
def town_files():
    outbreak = invented_outbreak(60, 15)
    files = build_data_files(outbreak.cascade, outbreak.network, outbreak.truth)
    return {kind: files[f"{kind}.csv"] for kind in ("cascade", "network", "people")}


@pytest.fixture
def page(run_page):
    return run_page("your_data", example="Too small")


def get_alerts(app_test):
    alerts = [*app_test.error, *app_test.warning, *app_test.info]
    return re.sub(r"[\\*\u2060]", "", " ".join(alert.value for alert in alerts))


def get_used_attributes(app_test):
    assert not app_test.exception
    result = app_test.session_state.session_cache["report"][1].result
    return {attribute.name: attribute for attribute in result.problem.observed.attributes}


def get_markdown(app_test):
    return " ".join(block.value for block in app_test.markdown).replace("\\", "")


def get_correct_count(app_test):
    return int(re.search(r"(\d+) correct", get_markdown(app_test))[1])


def run_with_uploads(app_test, **contents):
    app_test.session_state.uploads = {
        kind: File(f"{kind}.csv", data, data) for kind, data in contents.items()
    }
    return app_test.run()


def test_the_first_example_is_the_town_and_mostly_right(run_page):
    text = get_markdown(run_page("your_data", truth="true"))
    correct, wrong = map(int, re.search(r"(\d+) correct, (\d+) wrong", text).groups())
    assert correct > max(100, 4 * wrong)
    assert re.search(r"The source, case C001.* P\d{4} \(\w+ \w+\) at", text)


def test_version_1_links_keep_their_example_and_settings(run_page):
    assert find_widget(run_page("your_data", v=1), "pills", "example").value == "A whole outbreak"
    page = run_page("your_data", v=1, example="A network alone", s=0.9, q=0.05)
    assert [find_widget(page, "number_input", f"given_{name}").value for name in "sq"] == [
        0.9,
        0.05,
    ]
    assert "at q = 0.05" in get_markdown(page)
    assert not get_figures(page)


def test_a_role_resolves_a_read_error(page):
    cases = b"case,infector,real\na,b,\nb,a,a\nc,a,b\n"
    run_with_uploads(page, cascade=cases, network=PATH_NETWORK)
    assert "cycle" in page.error[0].value
    assert len(page.dataframe) == 2
    find_widget(page, "segmented_control", "role_cascade_2").set_value("infector").run()
    assert not page.error
    assert "Its depth is 2" in get_markdown(page)


def test_a_graph_file_shows_its_vertices_and_offers_an_onset(run_page):
    tree = nx.DiGraph([("a", "b"), ("b", "c")])
    nx.set_node_attributes(tree, {"a": 1, "b": 5, "c": 3}, "seen")
    graphml = "".join(nx.generate_graphml(tree)).encode()
    page = run_page("your_data", example="Too small")
    run_with_uploads(page, cascade=graphml, network=PATH_NETWORK)
    assert page.main.expander[0].dataframe[0].value["seen"].tolist() == [1, 5, 3]
    find_widget(page, "selectbox", "onset").set_value("seen").run()
    assert "'c'" in page.warning[0].value.replace("\\", "")


def test_a_pair_is_suggested_and_survives_or_is_reported_when_files_change(page, town_files):
    def upload_people(age_name, **overrides):
        people = town_files["people"].replace(b'"age"', age_name)
        run_with_uploads(page, **town_files | {"people": people} | overrides)

    upload_people(b"Alter")
    assert "'age' is not used. Its values look like the network's Alter" in get_alerts(page)
    page.button("accept_pair_0").click().run()
    assert list(get_used_attributes(page)) == ["age", "sex"]
    assert "not used" not in get_alerts(page)

    upload_people(b'"Alter"', cascade=town_files["cascade"] + b"\n")
    assert list(get_used_attributes(page)) == ["age", "sex"]
    upload_people(b"edad")
    assert "You paired it with 'Alter', which the network no longer has" in get_alerts(page)
    upload_people(b"age")
    assert list(get_used_attributes(page)) == ["age", "sex"]
    assert "not used" not in get_alerts(page)


def test_an_unpaired_column_replaces_the_methods_diagnosis(page):
    cases = b"case,infector,ward\na,,x\nb,a,y\nc,a,y\n"
    ring = "source,target\n" + "".join(f"{v},{(v + 1) % 20}\n" for v in range(20))
    run_with_uploads(page, cascade=cases, network=ring.encode())
    assert "'ward' is not used. The network has no columns. Upload" in get_alerts(page)
    assert "could be identified" not in get_alerts(page)


@pytest.mark.parametrize(("female", "male"), [("weiblich", "männlich"), ("2", "1")])
def test_values_without_a_counterpart_are_named_and_mapped(page, town_files, female, male):
    expected = get_used_attributes(run_with_uploads(page, **town_files))["sex"]
    people = town_files["people"].decode().replace('"F"', female).replace('"M"', male)
    run_with_uploads(page, **town_files | {"people": people.encode()})
    assert re.search(f"In sex, only the cascade has .*'F'.* has .*'{female}'", get_alerts(page))
    for index in range(sum(box.key.startswith("value_") for box in page.selectbox)):
        box = find_widget(page, "selectbox", f"value_0_{index}")
        box.set_value(female if "F" in box.label else male).run()
    actual = get_used_attributes(page)["sex"]
    assert "only the cascade has" not in get_alerts(page)
    assert (
        (actual.case_codes[:, None] == actual.vertex_codes)
        == (expected.case_codes[:, None] == expected.vertex_codes)
    ).all()


def test_ambiguous_dates_are_asked_about_in_place_of_the_result(page):
    cases = b"case,infector,onset\na,,01/03/2024\nb,a,05/03/2024\nc,b,12/03/2024\n"
    run_with_uploads(page, cascade=cases, network=PATH_NETWORK)
    assert "“Dates”" in get_alerts(page)
    assert "day_first" not in get_alerts(page)
    assert "Matched" not in get_markdown(page)
    find_widget(page, "segmented_control", "cascade_date_order_at_error").set_value(
        "day first"
    ).run()
    assert "with onsets from 'onset'" in get_markdown(page)
    assert "Matched" in get_markdown(page)


def test_ignoring_the_onset_does_not_promote_another_date(page):
    cases = (
        b"case,infector,onset,report_date\na,,2024-03-01,2024-03-04\nb,a,2024-03-05,2024-03-09\n"
    )
    run_with_uploads(page, cascade=cases, network=PATH_NETWORK)
    assert "with onsets from 'onset'" in get_markdown(page)
    find_widget(page, "segmented_control", "role_cascade_2").set_value("ignored").run()
    assert "with no onsets" in get_markdown(page)


def test_unreadable_onsets_are_reported_beside_the_result(page):
    run_with_uploads(
        page, cascade=b"case,infector,onset\na,,early\nb,a,late\n", network=PATH_NETWORK
    )
    assert re.search("onset.* not used", get_alerts(page))


def test_known_matches_without_leading_zeros_are_used_and_acknowledged(page):
    ring = "source,target\n" + "".join(f"{v:04},{(v + 1) % 20:04}\n" for v in range(20))
    cases, known = b"case,infector\na,\nb,a\nc,a\n", b"cascade,network\na,4\n"
    run_with_uploads(page, cascade=cases, network=ring.encode(), known=known)
    assert "Matched 1 of 3" in get_markdown(page)
    assert "most likely 0004" in get_markdown(page)
    assert "Nothing could be identified" not in get_alerts(page)


def test_contact_times_are_read_and_can_be_switched_off(run_page):
    page = run_page("your_data", example="Timed contacts", truth="true")
    assert find_widget(page, "segmented_control", "role_network_2").value == "time"
    with_times = get_correct_count(page)
    find_widget(page, "toggle", "contact_times").set_value(False).run()
    assert with_times > get_correct_count(page) + 10


def test_the_risk_view_shows_the_pairs_that_its_attacker_uses(run_page, town_files):
    page = run_page("your_data", example="Too small", view="Risk of release", trials=1)
    people = town_files["people"].replace(b'"age"', b"Alter")
    run_with_uploads(page, **town_files | {"people": people})
    assert find_widget(page, "selectbox", "pair_0").value == "Alter"
    assert "'age' is not used" not in get_alerts(page)
