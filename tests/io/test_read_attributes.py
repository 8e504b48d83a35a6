"""Attributes, onsets, names and weights, from line lists, graph files and tables of people."""

import io
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from diffalign import InputError, read_cascade, read_network
from diffalign.io.readers.cascades import find_onsets_before_infector
from diffalign.io.readers.people import add_people
from tests.support.reading import (
    build_workbook,
    parse_cascade,
    parse_network,
)

# Invented data, saved by LibreOffice Calc 7.4.
SAVED_BY_LIBREOFFICE = Path(__file__).parents[1] / "data" / "libreoffice.xlsx"


def get_onset_days(tree):
    return [str(day) for day in tree.attributes[tree.time].astype("datetime64[D]")]


def parse_onsets(*cells, **options):
    rows = (f'{case},{case - 1 or ""},"{cell}"\n' for case, cell in enumerate(cells, 1))
    return parse_cascade("case,infector,Onset date\n" + "".join(rows), **options)


def get_weights(graph):
    return {(a, b): data for a, b, data in graph.to_networkx().edges(data=True)}


def test_a_line_list_keeps_every_column_with_its_case():
    tree = parse_cascade(
        "Case;Full name;Age;Sex;Date of birth;Reported;Symptom onset;Infected by\n"
        "C3;Cy;n/a;M;;22.03.2024;02.03.2024;C2\n"
        "C2;Bo;61,5;;;20.03.2024;04.03.2024;C1\n"
        "C1;Al;34;F;01.01.1990;19.03.2024;01.03.2024;\n"
    )
    assert tree.attributes["name"].tolist() == ["Al", "Bo", "Cy"]
    assert tree.attributes["Sex"].tolist() == ["F", None, "M"]
    np.testing.assert_array_equal(tree.attributes["Age"], [34, 61.5, np.nan])
    assert (tree.time, get_onset_days(tree)) == (
        "Symptom onset",
        ["2024-03-01", "2024-03-04", "2024-03-02"],
    )
    assert find_onsets_before_infector(tree).tolist() == [2]
    assert "Check 1 case dated before the infector: 'C3'." in tree.notes


@pytest.mark.parametrize(
    "cells",
    [
        "2024-03-01|2024/3/4|2024-03-14T12:00:00+02:00",
        "01/03/2024|4/3/24|14/03/2024 09:30",
        "3/1/2024|3/4/24 9:30 PM|03-14-2024",
        "1 March 2024|04-Mar-24|14MAR2024",
        "March 1st, 2024|Mon, 4 Mar 2024|Mar 14 2024",
        "24-03-01|24-03-04|24-03-14",
        "20240301|20240304|20240314",
        "45352|45355|45365",
        "1709290000|1709550000|1710410000",
    ],
)
@pytest.mark.slow
def test_date_formats(cells):
    assert get_onset_days(parse_onsets(*cells.split("|"))) == [
        "2024-03-01",
        "2024-03-04",
        "2024-03-14",
    ]


def test_the_order_of_day_and_month_is_never_guessed():
    cells = "01/03/2024", "04/03/2024"
    with pytest.raises(InputError, match=r"'Onset date', '01/03/2024' in row 2.*--day-first"):
        parse_onsets(*cells)
    assert get_onset_days(parse_onsets(*cells, day_first=True)) == ["2024-03-01", "2024-03-04"]
    assert get_onset_days(parse_onsets(*cells, day_first=False)) == ["2024-01-03", "2024-04-03"]
    with pytest.raises(InputError, match="Use one order"):
        parse_onsets("13/01/2024", "01/14/2024")
    assert parse_onsets(*cells, roles={"Onset date": "ignored"}).time is None
    other_column = parse_cascade("case,infector,onset,born\n1,,01/03/2024,25/12/1990\n")
    assert get_onset_days(other_column) == ["2024-03-01"]


def test_invalid_dates_are_blank_and_reported():
    tree = parse_onsets("2024-03-01", "2024-13-02", "2024-03-04", "2024-03-05", "soon")
    assert get_onset_days(tree) == ["2024-03-01", "NaT", "2024-03-04", "2024-03-05", "NaT"]
    assert "'2024-13-02', 'soon' in rows 3, 6" in " ".join(tree.notes)


def test_a_row_with_a_cell_too_many_gives_no_shifted_values():
    tree = parse_cascade("case,infector,name,age\n1,,Al,30\n2,1,Lee, Bo,41\n")
    np.testing.assert_array_equal(tree.attributes["age"], [30, np.nan])
    assert "only the ids of row 3" in " ".join(tree.notes)


@pytest.mark.parametrize(
    ("text", "name", "values"),
    [
        ("source,target,minutes\na,b,1200\nb,c,.5\n", "minutes", [1200, 0.5]),
        ('source,target,minutes\na,b,"1,200.0"\nb,c,0.5\n', "minutes", [1200, 0.5]),
        ("source;target;minutes\na;b;1.200\nb;c;0,5\n", "minutes", [1200, 0.5]),
        ("source,target,duration\na,b,20:00\nb,c,0:00:30\n", "duration", [1200, 0.5]),
        ("a b 1200\nb c 0.5\n", "weight", [1200, 0.5]),
        ("a b {'weight': 1200}\nb c {'x': 1, 'weight': 0.5}\n", "weight", [1200, 0.5]),
        ("a b 1200\nb a 1200\nb c 0.5\nc b 0.5\n", "weight", [1200, 0.5]),
        ("from,to,setting\na,b,home\na,b,work\nb,c,home\n", "contacts", [2, 1]),
    ],
)
def test_weights(text, name, values):
    assert get_weights(parse_network(text)) == {
        ("a", "b"): {name: values[0]},
        ("b", "c"): {name: values[1]},
    }


def test_repeats_add_up_but_a_list_in_both_directions_has_none():
    result = get_weights(parse_network("source,target,minutes\na,b,5\na,b,10\nb,c,1\n"))
    assert result["a", "b"] == {"contacts": 2, "minutes": 15}
    assert not parse_network("1 2\n2 1\n2 3\n3 2\n").edge_attributes


def write_json(graph, path):
    path.write_text(json.dumps(nx.node_link_data(graph, edges="links")))


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf, nx.write_gml, write_json])
def test_graph_files_keep_attributes_names_and_weights(write, tmp_path):
    graph = nx.DiGraph([("b", "a", {"weight": 2.5}), ("b", "c", {"weight": 1.0})])
    graph.add_node("a", age=34, sex="F", onset="2024-03-04")
    graph.add_node("b", age=61, onset="2024-03-01")
    graph.add_node("c", sex="M")
    names = {"a": "Zoé", "b": "Bo", "c": "Cy"}
    nx.set_node_attributes(graph, names, "label" if write is nx.write_gexf else "name")
    write(graph, tmp_path / "graph")
    result = read_network(tmp_path / "graph")
    assert result.labels == ["a", "b", "c"]
    assert result.attributes["name"].tolist() == ["Zoé", "Bo", "Cy"]
    assert result.attributes["sex"].tolist() == ["F", None, "M"]
    np.testing.assert_array_equal(result.attributes["age"], [34, 61, np.nan])
    assert get_weights(result) == {("a", "b"): {"weight": 2.5}, ("b", "c"): {"weight": 1}}
    tree = read_cascade(tmp_path / "graph")
    assert (tree.labels, get_onset_days(tree)) == (
        ["b", "a", "c"],
        ["2024-03-01", "2024-03-04", "NaT"],
    )


def test_graphml_defaults_fill_the_nodes_with_no_value():
    result = parse_network(
        '<graphml><key id="k" for="node" attr.name="ward"><default>A</default></key><graph>'
        '<node id="1"/><node id="2"><data key="k">B</data></node></graph></graphml>'
    )
    assert result.attributes["ward"].tolist() == ["A", "B"]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("Person ID,Role\ncy,patient\nal,nurse\n", "Role"),
        ("wer,Rolle\ncy,patient\nal,nurse\n", "Rolle"),
        ("id,login,Role\n1,cy,patient\n2,al,nurse\n", "Role"),
        ("cy patient\nal nurse\n", "column 2"),
        ("al,nurse\ncy,patient\nal,nurse\n", "column 2"),
    ],
)
def test_a_table_of_people_with_or_without_a_header(text, column):
    result = parse_network("al,bo\nbo,cy\n", people=io.BytesIO(text.encode()))
    assert result.attributes[column].tolist() == ["nurse", None, "patient"]
    assert "There is no row for 1 of the network's ids: 'bo'." in result.notes


def test_people_table_reports_conflicting_and_unknown_rows():
    graph = read_network([(1, 2)])
    result = add_people(graph, io.BytesIO(b"id,age\n1.0,30\n2,40\n2,41\n9,5\n"))
    np.testing.assert_array_equal(result.attributes["age"], [30, np.nan])
    assert "different values of 'age', as in rows 3, 4" in " ".join(result.notes)
    assert "Skipped 1 id that the network lacks: '9' (row 5)." in result.notes
    with pytest.raises(InputError, match="None of its ids, such as 'P1'"):
        add_people(graph, io.BytesIO(b"id,age\nP1,30\n"))


def test_a_workbook_from_a_real_spreadsheet_program():
    """It has a hidden sheet, a merged title, merged cells, formulas, formats and a total."""
    tree = read_cascade(SAVED_BY_LIBREOFFICE)
    assert set(tree.to_networkx().edges) == {("007", "008"), ("007", "009"), ("008", "010")}
    assert tree.attributes["name"].tolist() == ["Zoé", "Björn", "Inés", "Di"]
    assert tree.attributes["Age"].tolist() == [34, 61, 8, 45]
    assert tree.attributes["Household"].tolist() == ["H1", "H1", "H2", "H3"]
    assert get_onset_days(tree) == ["2024-03-01", "2024-03-04", "2024-03-05", "2024-03-09"]
    assert read_cascade(SAVED_BY_LIBREOFFICE, sheet="Draft").labels == ["X1", "X2"]
    with pytest.raises(InputError, match=r"Row 2.*rounded"):
        read_network(SAVED_BY_LIBREOFFICE, sheet="Long ids")


def test_a_formula_with_no_stored_value_is_not_blank():
    book = build_workbook(Cases=[("case", "infector"), ("C1", None), ("C2", "=A2")])
    with pytest.raises(InputError, match="Row 3 has a formula with no stored value"):
        read_cascade(io.BytesIO(book))
