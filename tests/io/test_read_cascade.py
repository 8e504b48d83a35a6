import io

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffalign import InputError, read_network
from diffalign.io.readers.matches import read_matches
from tests.support.reading import (
    SEEDED,
    parse_cascade,
)

TREE = {("101", "102"), ("101", "103"), ("102", "104")}
EQUIVALENT_FILES = {
    "pairs": "infector,infectee\n101,102\n101,103\n102,104\n",
    "no header": "102 104\n101 103\n101 102\n",
    "child first": "Child,Parent\n102,101\n103,101\n104,102\n",
    "Excel": "\ufeffCase_ID;Onset;Infected_By\r\n101;1.3.24;\r\n102;4.3.24;101\r\n;;\r\n"
    "103;5.3.24;101\r\n104;8.3.24;102\r\n",
    "pandas": "case_id,infected_by\n101,\n102,101.0\n103,101.0\n104,102.0\n",
    "one float": "id,parent\n101,NA\n102,101\n103,101.0\n104,102\n",
    "a title and a repeat": "Pairs, in spring\n\nFrom\tTo\tSetting\nNA\t101\t\n101\t102\thome\n"
    "101\t103\twork\n102\t104\thome\n102\t104\thome\n",
    "infector beats source": "case_id,source,infector\n101,x,none\n102,,101\n103,,101\n104,,102",
    "a root that is its own parent": "node,parent\n101,101\n102,101\n103,101\n104,102\n",
    "a root with no row": "Patient ID,Infected by (ID)\n102,101\n103,101\n104,102\n",
    "a line list with no header": "101,\n102,101\n103,101\n104,102\n",
    "#N/A first": "infector,case\n#N/A,101\n101,102\n101,103\n102,104\n",
    "an event log": "timestamp,sender,recipient\n1,101,102\n2,101,103\n3,102,104\n",
}


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_every_form_gives_the_same_tree(form):
    cascade = parse_cascade(EQUIVALENT_FILES[form])
    assert cascade.labels == ["101", "102", "103", "104"]
    assert set(cascade.to_networkx().edges) == TREE


def test_a_forest_keeps_every_tree_and_every_lone_case():
    cascade = parse_cascade("case,infector\n201,\n202,201\n101,\n7,NA\n102,101\n")
    assert cascade.labels == ["7", "101", "201", "102", "202"]
    assert "3 trees, rooted at '7', '101', '201'" in cascade.notes[0]


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("from,to\nNAN,SYD\nNAN,LAX\n", {("NAN", "SYD"), ("NAN", "LAX")}),
        ("case,infector\nNA,\nZA,NA\n", {("NA", "ZA")}),
        ("case,infector\n007,\n7,007\n", {("007", "7")}),
        ("case,infector\n#1,\n#2,#1\n#3,#1\n", {("#1", "#2"), ("#1", "#3")}),
        ("case,infector\n1.0,\n1.1,1.0\n1,1.0\n", {("1.0", "1.1"), ("1.0", "1")}),
    ],
)
def test_ids_are_text(text, links):
    tree = parse_cascade(text).to_networkx()
    assert set(tree.edges) == links
    assert len(tree) == len(links) + 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to\n1,2\n1,3\n2,4\n3,4\n", "'4' has more.*'2', '3' in rows 4, 5.*--keep-first"),
        ("from,to\n1,2\n\n3,4\n4,3\n4,5\n", "'3', '4' infect each other in a cycle, in rows 4, 5"),
        ("2,1\n3,1\n", "the other way round"),
        ("case,onset,age\n1,x,3\n", "at most one.*--cascade-columns"),
        ("timestamp,sender\n2024-01-01,al\n2024-01-02,bo\n", "beside times"),
        ("case,infector\n007,\n008,7.0\n", "'7' in row 3 is not a listed case.*'007'"),
        ("case,infector\nA1,\nA2,\nA3,A1; A2\n", "'A1', 'A2' in row 4.*--keep-first"),
        ("case,infector\n1,0\n2,1\n", "'0' in row 2 has no row of its own"),
        (
            "msg,parent,user\n1,,7\n2,1,8\n3,2,9\n",
            "columns 'parent' and 'msg', not 'parent' and 'user'",
        ),
        ("user,heard from\nal,bo\n", "usual name for the infector"),
        ('<graphml><node id="a"/></graphml>', "swapped"),
    ],
)
def test_invalid_tree_is_refused_by_row_and_id(text, message):
    with pytest.raises(InputError, match=message):
        parse_cascade(text)


def test_keep_first_and_columns_options():
    kept = parse_cascade("from,to\n1,2\n1,3\n3,4\n2,4\n", keep_first=True)
    assert list(kept.to_networkx().pred["4"]) == ["3"]
    assert "dropped row 5" in " ".join(kept.notes)
    assert parse_cascade("who,age,whom\n2,30,1\n3,40,1\n", columns=("whom", "who")).labels == [
        "1",
        "2",
        "3",
    ]


def test_infector_without_a_row_is_reported():
    assert "'9' (row 3)" in " ".join(parse_cascade("case,infector\n1,\n2,9\n").notes)


@pytest.mark.slow
@settings(SEEDED, max_examples=30)
@given(
    draws=st.lists(st.integers(0, 99), min_size=1, max_size=25),
    no_infector=st.sampled_from(["", "NA", "n/a", "-"]),
    spelling=st.sampled_from(["{}", "{}.0", " {} "]),
    separator=st.sampled_from(",;\t"),
    shuffle=st.randoms(),
)
def test_any_forest_in_any_order_of_rows(draws, no_infector, spelling, separator, shuffle):
    parents = [draw % (case + 1) - 1 for case, draw in enumerate(draws)]
    rows = [
        f"{case}{separator}{no_infector if parent < 0 else spelling.format(parent)}\n"
        for case, parent in enumerate(parents)
    ]
    header = f"ID{separator}Infected by\n"
    in_order = parse_cascade(header + "".join(rows))
    shuffle.shuffle(rows)
    cascade = parse_cascade(header + "".join(rows))
    assert (cascade.labels, list(cascade.parent)) == (in_order.labels, list(in_order.parent))
    expected = nx.DiGraph((str(parent), str(case)) for case, parent in enumerate(parents))
    expected.remove_node("-1")
    assert nx.utils.graphs_equal(cascade.to_networkx(), expected)


def parse_matches(text):
    network = read_network(io.BytesIO(b"1 2\n2 3\n3 1\n"))
    return read_matches(
        io.BytesIO(text.encode()), parse_cascade(EQUIVALENT_FILES["pairs"]), network
    )


@pytest.mark.parametrize(
    "text",
    [
        "101 1\n102 2\n",
        "Network;Cascade\n1;101\n2;102\n2;102\n",
        "case,depth,match,best\n101,0,1.0,1\n102,1,2.0,2\n103,1,,3\n104,2,NA,3\n",
        "mine,theirs\n101,1\n102,2\n",
    ],
)
def test_matches_in_every_form(text):
    assert parse_matches(text) == {"101": "1", "102": "2"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("101,1\n101,2\n", "case '101' is matched to '1', '2' in rows 1, 2"),
        ("101,1\n102,1\n", "vertex '1' is matched to '101', '102' in rows 1, 2"),
        ("1,101\n2,102\n", "swapped"),
        ("cascade,network\n101,x\n", "not in both files"),
    ],
)
def test_contradictory_matches_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_matches(text)


def test_an_id_that_neither_file_has_is_named_by_file_and_row(tmp_path):
    (tmp_path / "given.csv").write_text("cascade,network\n101,al\n102,BO\n999,cy\n")
    sides = parse_cascade(EQUIVALENT_FILES["pairs"]), read_network([("al", "bo"), ("bo", "cy")])
    truth = read_matches(tmp_path / "given.csv", *sides)
    assert truth == {"101": "al", "102": "BO", "999": "cy"}
    assert "given.csv: The cascade has no '999' (row 4)." in truth.notes[0]
    assert "given.csv: The network has no 'BO' (row 3). It does have 'bo'." in truth.notes[1]
    with pytest.raises(InputError, match=r"given\.csv: .*'999' \(row 4\).*'BO' \(row 3\)"):
        read_matches(tmp_path / "given.csv", *sides, known=True)
