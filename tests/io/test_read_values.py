"""A value is converted, kept as text, or reported with its column and row."""

import numpy as np
import pandas as pd
import pytest

from diffalign import InputError, read_cascade, read_matches, read_network
from diffalign.io.hints import restate_for_command, restate_for_page
from tests.support.reading import (
    build_workbook,
    get_edge_set,
    get_link_set,
    open_content,
    parse_cascade,
    parse_network,
)


def format_chain(**columns):
    """Return a line list in which each case infects the next. Columns are joined by bars."""
    frame = pd.DataFrame({name: cells.split("|") for name, cells in columns.items()})
    cases = [f"C{k}" for k in range(len(frame))]
    return frame.assign(case=cases, infector=["", *cases[:-1]]).to_csv(index=False)


def read_column(name, cells):
    cascade = parse_cascade(format_chain(**{name: cells}))
    return cascade.attributes[name], " ".join(cascade.notes)


@pytest.mark.parametrize(
    "cells",
    [
        "Thu Mar 14 2024 10:00:00 GMT+0100 (Central European Time)|14 Mar 2024 23:00 UTC-10",
        "Thu Mar 14 09:00:00 +0000 2024|Fri Mar 15 11:00:00 +0200 2024",
        "2024-03-14T10:00:00+01:00|2024-03-15T09:00:00Z",
        "2024-03-14 09:00:00 CET|Fri Mar 15 09:00:00 CET 2024",
        "14MAR2024:09:00:00|15MAR24:09:00:00",
        "20240314090000|20240315090000",
        "2024-03-14 09:00|45366.375",
        "1710406800000000|1710493200000000",
    ],
)
@pytest.mark.slow
def test_time_formats_and_utc_offsets(cells):
    expected = np.array(["2024-03-14T09", "2024-03-15T09"], "datetime64[s]")
    np.testing.assert_array_equal(read_column("onset", cells)[0], expected)


@pytest.mark.parametrize("cells", ["26022024|1032024", "02262024|03012024", "45348|45352"])
def test_dates_without_separators(cells):
    expected = np.array(["2024-02-26", "2024-03-01"], "datetime64[s]")
    np.testing.assert_array_equal(read_column("onset", cells)[0], expected)


@pytest.mark.parametrize("cells", ["31220|35000|58000", "1000|950000000|1500000000|7|8|9"])
def test_a_relative_clock_stays_numeric(cells):
    assert read_column("onset", cells)[0].tolist() == list(map(float, cells.split("|")))


@pytest.mark.parametrize("cells", ["14/03/55|19/09/12", "14-Mar-55|19-Sep-12"])
def test_a_two_digit_year_is_in_the_past(cells):
    assert read_column("born", cells)[0].astype("datetime64[Y]").astype(str).tolist() == [
        "1955",
        "2012",
    ]


@pytest.mark.parametrize(
    ("name", "cells", "code"),
    [
        ("onset", "2024-03-01|2024-03-04", "1900-01-01"),
        ("onset", "2024-03-01|2024-03-04", "9999-12-31"),
        ("onset", "2013-03-01|2013-03-04", "1970-01-01"),
        ("onset", "1709290000|1709550000", "0"),
        ("onset", "2024-03-01|2024-03-04", "00/01/1900"),
        ("onset", "3|5", "-99"),
        ("dob", "1931-03-01|2004-03-04", "1900-01-01"),
        ("age", "34|90", "999"),
    ],
)
@pytest.mark.slow
def test_a_missing_value_code_is_reported_and_changes_no_other_value(name, cells, code):
    values, notes = read_column(name, f"{cells}|{code}")
    np.testing.assert_array_equal(values[:2], read_column(name, cells)[0])
    assert pd.isna(values[2])
    assert f"In column '{name}'" in notes
    assert f"'{code}' in row 4" in notes


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.250|0.5|3.75|2,5", [1.25, 0.5, 3.75, 2.5]),
        ("61,5|34|about 40", ["61.5", "34", "about 40"]),
        ("14/03/1955|25/11/1961|spring", ["1955-03-14", "1961-11-25", "spring"]),
        ("01234|20000", ["01234", "20000"]),
        ("10_19|2 0000", ["10_19", "2 0000"]),
        ("998|999", [998, 999]),
    ],
)
def test_attribute_types(cells, expected):
    assert read_column("birth", cells)[0].tolist() == expected


def test_a_band_that_became_a_date_is_refused():
    with pytest.raises(InputError, match=r"'age'.*'05-Sep' in row 3"):
        read_column("age", "0-4|05-Sep|15-19")
    rows = [("case", "infector", "age"), (1, None, "0-4"), (2, 1, pd.Timestamp("2024-09-05"))]
    with pytest.raises(InputError, match="turns a range"):
        parse_cascade(build_workbook(Cases=rows))


@pytest.mark.parametrize("code", ["-99", "-7", "-999.0"])
def test_a_negative_infector_does_not_join_trees(code):
    cascade = parse_cascade(f"id,infector\n1,{code}\n2,1\n3,{code}\n")
    assert (len(cascade), get_link_set(cascade)) == (3, {("1", "2")})


def test_a_missing_value_code_is_not_a_vertex():
    network = parse_network("from,to\n1,2\n2,-99\n3,NA\n4,NA\n")
    assert (network.labels, network.edge_count) == (list("1234"), 1)
    assert "'-99', 'NA' in rows 3, 4, 5" in " ".join(network.notes)


@pytest.mark.parametrize("code", ["0", "999"])
def test_an_infector_that_may_be_a_code_is_refused(code):
    with pytest.raises(InputError, match=f"'{code}' in row 2 has no row"):
        parse_cascade(f"id,infector\n1,{code}\n2,1\n3,\n4,{code}\n")


RISING = "2024-03-01|2024-03-03|2024-03-04|2024-03-08|2024-03-09|2024-03-12|2024-03-13"
LATER = RISING.replace("-03-", "-04-")
SHUFFLED = "2015-01-01|2011-01-01|2019-01-01|2009-01-01|2021-01-01|2013-01-01|2016-01-01"


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"from_onset": LATER, "to_onset": RISING}, "to_onset"),
        ({"onset_x": f"|{RISING[:-11]}", "onset_y": RISING}, "onset_y"),
        ({"dateentry": RISING, "dateonset": LATER}, "dateonset"),
        ({"Konto": SHUFFLED, "Zeit": RISING}, "Zeit"),
        ({"Meldung": LATER, "Beginn": RISING}, "Beginn"),
        ({"exported": "|".join(["2023-01-01"] * 7), "seen": RISING}, "seen"),
        ({"registered": SHUFFLED}, None),
    ],
)
@pytest.mark.slow
def test_onset_column_selection(columns, expected):
    assert parse_cascade(format_chain(**columns)).time == expected


def test_an_ignored_onset_column_is_not_replaced():
    text = format_chain(onset=RISING, reported=LATER)
    assert parse_cascade(text, roles={"onset": "ignored"}).time is None
    assert parse_cascade(text, roles={"reported": "ignored"}).time == "onset"


def test_a_label_column_holds_names_only_if_they_are_distinct():
    assert list(parse_cascade(format_chain(label="Al|Bo|Cy")).attributes) == ["name"]
    assert list(parse_cascade(format_chain(label="HR|IT|HR")).attributes) == ["label"]


def test_ids_without_their_leading_zeros_are_matched():
    people = open_content("id,age\n4,30\n10,40\n")
    network = read_network([("0004", "0010"), ("07", "007")], people=people)
    assert network.attributes["age"][network.position["0004"]] == 30
    cascade = read_cascade([("a", "b")])
    matches = read_matches(open_content("a,4\nb,10.0\n"), cascade, network, known=True)
    assert matches == {"a": "0004", "b": "0010"}
    assert "'4' as '0004'" in matches.notes[0]
    with pytest.raises(InputError, match="The network has no '7'"):
        read_matches(open_content("a,7\n"), cascade, network, known=True)


@pytest.mark.parametrize(
    "text",
    [
        "from\tto\n2\t11\t14\n5\t11\t17\n9\t14\t17\n",
        '"from" "to"\n"3" 11 14\n"1" 11 17\n"2" 14 17\n',
        "from,to\nWho reported,Whom they met\n11,14\n11,17\n14,17\n",
        "ID_target,house,ID_source\n14,3,11\n17,3,11\n17,4,14\n",
        ":START_ID,:END_ID,:TYPE\n11,14,MET\n11,17,MET\n14,17,MET\n",
        # What remains after following the advice for tables of vertices and edges.
        "_id,age,_start,_end,_type\n,,11,14,MET\n,,11,17,MET\n,,14,17,MET\n",
    ],
)
def test_table_layouts(text):
    assert get_edge_set(parse_network(text)) == {("11", "14"), ("11", "17"), ("14", "17")}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("NODE,1,.\nEDGE,1,2\nNODE,2,.\n", "rows of two kinds, 'NODE', 'EDGE'"),
        ("id,age,source,target\n1,30,,\n2,40,,\n,,1,2\n", "row 4 fills 'source', 'target'"),
        ('person,contacts\nP1,"P2; P3"\nP2,P3\nP3,P1\n', "several ids: 'P2; P3' in row 2"),
        ("from,to\n1,2,7\n3,1,8\n2,3,9\n", "row names"),
        ("from,to\nal,bo\n# 1 fan,al\n", "'# 1 fan,al' in row 3 is data or a comment"),
        ("[a, 1]->[b, 2]\n[b, 2]->[c, 3]\n", "'->'"),
        ("EDGE,11,14\nEDGE,11,17\nEDGE,14,17\n", "columns 2 and 3"),
        ("1,3,1\n2,3,2\n3,4,1\n", "columns 1 and 2 or in columns 2 and 3"),
        ("Zoé,Inés\nBj".encode() + b"\xf6rn,Al\n", "row 2 has the invalid byte 0xf6"),
        (b"\xef\xbb\xbfal,bo\nbo,Zo\xe9\xe9\n", "row 2 has the invalid byte 0xe9"),
    ],
    ids=range(10),
)
def test_layouts_that_would_be_misread_are_refused(content, message):
    with pytest.raises(InputError, match=message):
        parse_network(content)


def test_a_skipped_comment_is_reported_by_row():
    network = parse_network("from,to\na,c\n# c d\nc,e\n")
    assert "Skipped 1 comment line: row 3." in network.notes


@pytest.mark.parametrize(
    ("text", "control", "flag"),
    [
        ("from,to\n1,3\n2,3\n1,2\n", "“Keep each case's first infector”", "(--keep-first)"),
        ("case,infector,onset\n1,,01/03/2024\n", "“Dates”", "(--day-first yes or no)"),
        ("user,heard from\nal,bo\n", "“What was read”", "(--cascade-columns)"),
    ],
)
def test_each_interface_can_restate_a_hint(text, control, flag):
    with pytest.raises(InputError) as error:
        parse_cascade(text)
    page, command = restate_for_page(str(error.value)), restate_for_command(str(error.value))
    assert (control in page, "--" in page, "Python" in page) == (True, False, False)
    assert (flag in command, "page" in command, "Python" in command) == (True, False, False)
