"""Columns are chosen by content, and rows that hold no data are told from those that do."""

import io
import random

import networkx as nx
import pandas as pd
import pytest

from diffalign import InputError, read_cascade, read_network
from diffalign.io.readers.previews import preview
from tests.support.reading import (
    get_edge_set,
    get_link_set,
    parse_cascade,
    parse_network,
)

LINKS = [("", "C1"), ("C1", "C2"), ("C1", "C3"), ("C2", "C4")]
TREE = set(LINKS[1:])
RING = [(a, b) for a in range(1, 13) for b in (a % 12 + 1, (a + 4) % 12 + 1)]


def build_line_list(header, row, footer=""):
    rows = (row.format(i=i, parent=a, case=c) for i, (a, c) in enumerate(LINKS, 1))
    return "\n".join([header, *rows, footer])


@pytest.mark.parametrize(
    "text",
    [
        build_line_list("Case ID,Source,Epi link", "{case},Household,{parent}"),
        build_line_list("Case,Primary,Contact", "{case},Yes,{parent}"),
        build_line_list("Case,From,Contact", "{case},2024-03-0{i},{parent}"),
        build_line_list("id,Patient no,Parent", "{i},{case},{parent}"),
        build_line_list("id,code,infector", "{i},{case},{parent}"),
        build_line_list("Fall;Alter;Angesteckt von", "{case};3{i};{parent}"),
        build_line_list("who,got it from", "{case},{parent}"),
        build_line_list("", "{case},3{i},{parent}"),
        build_line_list('"Case\nID","Infected\nby"', "{case},{parent}"),
        build_line_list(
            "case,note,infector", '{case},"met twice\n# of days unclear\n% too",{parent}'
        ),
        build_line_list("case,infector", "{case},{parent}").replace("C1,\n", "C1,Under review\n"),
        build_line_list("case,infector", "{case},{parent}").replace("C1,\n", "C1,Ward 7\n"),
        build_line_list("case,infector", "{case},{parent}", "Total cases: 4,"),
        build_line_list("case,infector", "{case},{parent}", "Number of cases,4\nConfidential"),
        build_line_list(
            "case,infector,age", "{case},{parent},9", "\nMean age,,9\nSource: us\n* draft"
        ),
    ],
    ids=range(15),
)
@pytest.mark.slow
def test_line_list_ignores_other_columns_and_footers(text):
    tree = parse_cascade(text)
    assert (get_link_set(tree), len(tree)) == (TREE, 4)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Person ID;Contact ID;From;To", "{a};{b};01.02.2024;10.02.2024"),
        ("person,contact,from,to", "{a},{b},9:00,9:30"),
        ("uuid,source_uuid,source_age,target_uuid,target_age", "r{i},{a},3{a},{b},3{b}"),
        ("id,who,whom", "{i},{a},{b}"),
        ("person,source,contact", "{a},survey,{b}"),
        ("", "{i},{a},{b}"),
        ("", "{i}00 {a} {b} A A"),
        ("", "0.{i}5,{a},{b}"),
        ("% sym positive", "{a}\t{b} 1 1100000000"),
        ("", "{a}\t{b} 7"),
        ("12\t24", "{a}\t{b}"),
    ],
)
def test_edge_list_ignores_other_columns(header, row):
    rows = (row.format(i=i, a=a, b=b) for i, (a, b) in enumerate(RING, 1))
    assert get_edge_set(parse_network("\n".join([header, *rows]))) == {
        (str(min(pair)), str(max(pair))) for pair in RING
    }


@pytest.mark.parametrize("seed", range(5))
def test_weights_in_the_range_of_the_ids_are_not_taken_for_ids(seed):
    rng = random.Random(seed)
    rows = [[rng.randrange(30) for _ in range(3)] for _ in range(80)]
    result = parse_network("".join(f"{a} {b} {weight}\n" for a, b, weight in rows))
    assert get_edge_set(result) == {(str(min(a, b)), str(max(a, b))) for a, b, _ in rows if a != b}


@pytest.mark.parametrize("row", ["{i},{a},{b}", "{i}0 {a} {b}", "{i},P{a},P{b}"])
def test_a_row_number_or_a_time_before_a_sparse_network_is_never_a_vertex(row):
    tree = nx.barabasi_albert_graph(100, 1, seed=0)
    text = "\n".join(row.format(i=i, a=a, b=b) for i, (a, b) in enumerate(tree.edges))
    table = preview(io.BytesIO(text.encode()), "network")
    assert list(table.roles.values())[1:] == ["source", "target"] or "2 and 3" in table.problem


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (parse_network, "source,weight,date\nP1,0.5,2024-02-01\nP2,1.5,2024-02-02", "at most one"),
        (parse_network, "id,age\n1,30\n2,31\n", "at most one"),
        (parse_network, "id,name,ward\n1,Al,x\n2,Bo,y\n", "list of vertices"),
        (parse_network, "who,where,why\n1,x,p\n1,y,q\n2,x,p", "'who', 'where', 'why' share ids"),
        (
            parse_network,
            "who,whom,from,to\n" + "".join(f"{a},{b},201{a % 3},201{b % 3}\n" for a, b in RING),
            "'who' and 'whom' look far more like the two ends than 'from' and 'to'",
        ),
        (
            parse_cascade,
            "Case,Source\nC1,Household\nC2,School\n",
            "'Household', 'School', and no id",
        ),
        (parse_cascade, "Name,Origin\nAl,Italy\nBo,Spain\n", "'Italy', 'Spain' is a listed case"),
        # Among cases numbered from 1, the numbers of wards are found by chance.
        (
            parse_cascade,
            "id,source,ward\n1,Home,\n2,Work,1\n3,Work,1\n4,Home,2\n",
            "'ward' and 'id'",
        ),
        (
            parse_cascade,
            "".join(f"{a} {b}\n" for a, b in RING),
            "^the file: This looks like a network",
        ),
    ],
    ids=range(9),
)
def test_ambiguous_id_columns_are_refused_by_name(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_long_name_in_last_row_is_not_a_footer():
    assert "Cy de la Mer" in parse_cascade("case,infector\nAl,\nBo,Al\nCy de la Mer,\n").labels


NOT_A_TREE = 'id,infected_by\n1,2\n2,1\n3,"1, 2"\n4,5\n5,4\n6,4\n6,5\n'


def test_one_message_lists_every_cycle_and_double_infector():
    with pytest.raises(InputError) as refusal:
        parse_cascade(NOT_A_TREE)
    for fault in [
        "'3' has more than one infector: '1', '2' in row 4",
        "'6' has more than one infector: '4', '5' in rows 7, 8",
        "'1', '2' infect each other in a cycle, in rows 2, 3",
        "'4', '5' infect each other in a cycle, in rows 5, 6",
    ]:
        assert fault in str(refusal.value)


def test_keep_first_resolves_them_all():
    tree = parse_cascade(NOT_A_TREE, keep_first=True)
    assert get_link_set(tree) == {("2", "1"), ("1", "3"), ("5", "4"), ("4", "6")}
    assert "rows 4, 8" in " ".join(tree.notes)
    assert "Broke 2 cycles at the last link: rows 3, 6." in tree.notes


CASES = b"Case,Source,Name,Age,Onset,Seen\nC1,,Al,30,01/03/2024,3\nC2,C1,Bo,41,04/03/2024,5\n"


def test_a_preview_shows_the_rows_and_roles_and_its_roles_can_be_given_back():
    table = preview(io.BytesIO(CASES), "cascade", rows=1)
    assert table.rows.to_dict("index")[2]["Name"] == "Al"
    assert " ".join(table.roles.values()) == "case infector name attribute onset attribute"
    assert (table.problem, table.ambiguous_dates, len(table.rows)) == (None, True, 1)
    roles = table.roles | {"Onset": "ignored", "Seen": "onset"}
    tree = read_cascade(io.BytesIO(CASES), roles=roles)
    assert (tree.time, list(tree.attributes)) == ("Seen", ["name", "Age", "Seen"])


def test_explicit_role_overrides_the_inferred_column():
    table = preview(io.BytesIO(CASES), "cascade", roles={6: "onset"})
    assert (table.roles["Onset"], table.roles["Seen"]) == ("attribute", "onset")


def test_preview_shows_a_table_with_ambiguous_ids():
    text = b"a knows b\nb knows c\nc likes a\n"
    table = preview(io.BytesIO(text), "network")
    assert "Columns 1 and 3" in table.problem
    assert list(table.rows) == ["column 1", "column 2", "column 3"]
    roles = {"column 1": "source", "column 3": "target"}
    assert read_network(io.BytesIO(text), roles=roles).labels == ["a", "b", "c"]
    assert preview(io.BytesIO(b"*Vertices 2\n"), "network") is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"roles": {"Age": "weight"}}, "role of column 'Age' must be one of"),
        ({"roles": {"Height": "attribute"}}, "no column 'Height'"),
        ({"roles": {"Age": "onset", "Seen": "onset"}}, "Only one column can be the onset"),
        ({"roles": ["Age"]}, "roles must map"),
        ({"columns": 3}, "columns must be two"),
        ({"day_first": "yes"}, "day_first must be True"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        read_cascade(io.BytesIO(CASES), **options)


def test_a_frame_or_a_list_keeps_its_own_ids():
    frame = pd.DataFrame({"age": [9, 30, 41], "infector": [None, 1, 1], "case": [1, 2, 3]})
    for tree in map(read_cascade, (frame, frame.set_index("case"))):
        assert get_link_set(tree) == {(1, 2), (1, 3)}
        assert list(map(type, tree.labels)) == [int] * 3
        assert tree.attributes["age"].tolist() == [9, 30, 41]
    grid = read_network([((0, 0), (0, 1), {"weight": 2}), ((0, 0), (1, 0), {})])
    assert grid.to_networkx().edges[(0, 0), (0, 1)] == {"weight": 2}
    assert read_network(nx.path_graph(3).edges).labels == [0, 1, 2]
    with pytest.raises(InputError, match="Row 2 of the list is 'ab'"):
        read_network([(1, 2), "ab"])
