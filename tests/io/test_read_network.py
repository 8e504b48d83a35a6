import bz2
import csv
import gzip
import io
import lzma
import tarfile
import zipfile
from compression import zstd
from contextlib import suppress

import networkx as nx
import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from diffalign import InputError, LimitError, read_network
from diffalign.io import files
from tests.support.reading import (
    SEEDED,
    build_workbook,
    get_edge_set,
    parse_network,
)

CLEAN = "1,2\n2,3\n3,1\n3,10\n"
EDGES = {("1", "2"), ("2", "3"), ("1", "3"), ("3", "10")}
GML = "graph [ node [id 1] node [id 2] node [id 3] node [id 10] {} ]".format(
    " ".join(f"edge [source {a} target {b}]" for a, b in [*EDGES, ("2", "1")])
)


def build_zip(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def build_tar(**members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


ROWS = [(1, 2), (2.0, 3), (3, 1), (3, "10")]
EQUIVALENT_FILES = {
    "semicolons and CRLF": "1;2\r\n2;3\r\n3;1\r\n3;10\r\n",
    "bars and CR": "1|2\r2|3\r3|1\r3|10",
    "byte-order mark": "\ufeffsource,target\n" + CLEAN,
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "SNAP": '# A "graph\n# FromNodeId\tToNodeId\n1\t2\n2\t1\n2\t3\n3\t3\n3\t1\n3\t10\n',
    "tabs with one row of spaces": "1\t2\n2 3\n3\t1\n3\t10\n",
    "KONECT": "% sym positive\n% 4 4 4\n1 2 1 1300000000\n2 3 5 1300000001\n3 1 2 5\n3 10 1 7\n",
    "aligned columns": "  1   2\n  2   3\n\n  3   1\n  3  10  \n",
    "attributes": "1 2 {}\n2 3 {'a': 1, 'b': 2}\n3 1 {'a': 1, 'b': 2}\n3 10 {'a': 1, 'b': 2}",
    "decimal commas": "1 2 0,5\n2 3 1,5\n3 1 0,5\n3 10 2,5\n",
    "comments anywhere": "#made by hand\n1 2 # first\n#4 5\n2 3\n% more\n3 1\n3 10\n# end",
    "a remark after a comma": "1,2 # first\n2,3\n3,1\n3,10\n",
    "a footnote": CLEAN + "\nExported on 3 May\n",
    "a size line": "4 4 4\n1 2\n2 3\n3 1\n3 10\n",
    "a title and no header": "Our network, in May\n\n1\t2\n2\t3\n3\t1\n3\t10\n",
    "a title that has the names": "Links from home to work\nfrom to\n" + CLEAN.replace(",", " "),
    "a title, units and totals": "Ties,,\n,,\nFrom,To,W\n(id),(id),(h)\n" + CLEAN + "Total,,9\n",
    "Gephi": "Id,Type,Target,Source\n0,U,2,1\n1,U,3,2\n2,U,1,3\n3,U,10,3\n",
    "an unknown header": "who,whom\n" + CLEAN,
    "twin names": "score,node_1,node_2\n5,1,2\n5,2,3\n6,3,1\n7,3,10\n",
    "a repeated header": "source,target\n1,2\n2,3\nsource,target\n3,1\n3,10\n",
    "pandas' index": ",0,1\n0,1,2\n1,2,3\n2,3,1\n3,3,10\n",
    "R's row names": '"from" "to"\n"1" 1 2\n"2" 2 3\n"3" 3 1\n"4" 3 10\n',
    "floats": "1.0 2.000e+00\n2.0 3.000e+00\n3.0 1.000e+00\n3.0 1.000e+01\n",
    "an event log": "timestamp,sender,recipient\n7,1,2\n8,2,3\n9,3,1\n9,3,10\n",
    "dates and no header": "".join(f"2024-05-01 09:30,{row}\n" for row in CLEAN.split()),
    "Unix times and no header": "".join(f"1700000000,{row}\n" for row in CLEAN.split()),
    "a commented header": "# time from to\n7 1 2\n8 2 3\n9 3 1\n9 3 10\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": build_zip(**{"readme.html": "x", "__MACOSX/._a.csv": "x", "a.csv": CLEAN}),
    "KONECT's archive": build_tar(**{"k/meta.k": "x", "k/ent.k.name": "x", "k/out.k": CLEAN}),
    "GML with a repeated edge": 'Creator "Someone"\n' + GML,
    "zipped GML": build_zip(**{"a.gml": GML, "a.txt": "About the data"}),
    "Pajek lists": '% a\n*Vertices 4\n1 "1"\n2 "2"\n3 "3"\n4 "10"\n*Arcs\n*Edgeslist\n3 1 2 4\n1 2',
    "xlsx": build_workbook(About=[("Notes",)], Ties=[("Ties",), (), ("Source", "Target"), *ROWS]),
    "gzipped xlsx": gzip.compress(build_workbook(Sheet=ROWS)),
}


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_every_form_gives_the_clean_result(form):
    network = parse_network(EQUIVALENT_FILES[form])
    assert network.labels == ["1", "2", "3", "10"]
    assert get_edge_set(network) == EDGES


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf, nx.write_gml, nx.write_pajek])
def test_graph_formats_keep_names_and_isolated_vertices(write, tmp_path):
    graph = nx.Graph([("NAN", "007"), ("007", "Zoë Lee"), ("Zoë Lee", "#1")])
    graph.add_node("alone")
    write(graph, tmp_path / "no extension")
    assert nx.utils.graphs_equal(read_network(tmp_path / "no extension").to_networkx(), graph)


@pytest.mark.parametrize(
    "text",
    [
        "%%MatrixMarket matrix coordinate pattern symmetric\n% note\n4 4 2\n2 1\n3 2\n",
        "%MatrixMarket matrix coordinate pattern symmetric \n% 4 4 2\n2 1\n3 2\n",
        "%%MatrixMarket matrix coordinate real general\n\n4 4 2\n1 2 .5\n3 2 0\n",
        "*Vertices 4\n*Edges\n1 2 1.0\n2 3\n",
        '*Vertices 4\n1 "x"\n2 "x"\n3 "y"\n4 "z"\n*Matrix\n0 1 0 0\n0 0 1 0\n0 0 0 0\n0 0 0 0\n',
    ],
)
def test_a_declared_size_gives_the_vertices_and_is_not_an_edge(text):
    network = parse_network(text)
    assert (len(network), get_edge_set(network)) == (4, {("1", "2"), ("2", "3")})


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("NAN,NA\nNA,null\n", {"NAN", "NA", "null"}),
        ("007 7\n7 1.10\n1.10 1.1\n1.0 1.1\n", {"007", "7", "1.10", "1.1", "1.0"}),
        ("Ann Lee,Flat #2\nFlat #2,Bo\n", {"Ann Lee", "Flat #2", "Bo"}),
        ('"Lee, Ann" Bo\nBo Cy\nCy Di\n', {"Lee, Ann", "Bo", "Cy", "Di"}),
        ("#rust,#go\n#go,zig\n", {"#rust", "#go", "zig"}),
        ('from,to\n"#1 fan",Bo\n', {"#1 fan", "Bo"}),
        ("user1,user2\nuser3,user4\n", {"user1", "user2", "user3", "user4"}),
        ("a b\nc d\n", {"a", "b", "c", "d"}),
        ("Person A;Person B\nZoe\u0308;Bo\nZoë;Cy\n", {"Zoë", "Bo", "Cy"}),
        ("% bip unweighted\n1 1\n1 2\n", {"L1", "R1", "R2"}),
    ],
)
def test_ids_are_text(text, labels):
    assert set(parse_network(text).labels) == labels


def test_a_workbook_keeps_the_zeros_that_it_shows():
    book = openpyxl.Workbook()
    book.active.append((7, 12))
    book.active["A1"].number_format = "000"
    book.save(buffer := io.BytesIO())
    assert get_edge_set(parse_network(buffer.getvalue())) == {("12", "007")}


def test_a_workbook_keeps_apart_ids_too_long_for_a_float():
    with zipfile.ZipFile(io.BytesIO(build_workbook(Sheet=[(111, 222)]))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    ids = str(2**60), str(2**60 + 1)
    sheet = parts["xl/worksheets/sheet1.xml"].decode()
    parts["xl/worksheets/sheet1.xml"] = sheet.replace("111", ids[0]).replace("222", ids[1])
    assert get_edge_set(parse_network(build_zip(**parts))) == {ids}


def test_a_workbooks_error_is_named_by_its_row_and_is_not_blank():
    with pytest.raises(InputError, match=r"(?i)row 5 .*#REF!"):
        parse_network(
            build_workbook(Sheet=[(), (), (None, "from", "to"), (None, 1, 2), (None, 2, "#REF!")])
        )


def test_notes_say_what_was_read_and_merged():
    notes = " ".join(parse_network("# c\nFrom;To\n1;2\n2;1\n2;2\n5;\n").notes)
    for phrase in [
        "3 vertices and 1 edge",
        "semicolons",
        "'From'",
        "1 repeated",
        "1 loop",
        "row 6",
    ]:
        assert phrase in notes
    assert "'BO', 'Bo'" in " ".join(parse_network("Al,Bo\nAl,BO\n").notes)


WORDS = "".join(f"{name},hub\n" for name in "al bo cy di ed flo gus hal ida jo".split())  # noqa: SIM905
INVALID_FILES = {
    "": "no rows",
    "source,target\n": "no rows",
    "1\n2\n3\n": "one column",
    "5 3\n1 2\n2 3\n3 4\n": r"Row 1 \(5 3\) may be an edge.*--network-header",
    "who,whom\n" + WORDS: "Row 1 .'who', 'whom'. may be a header",
    "20 1 2\n20 2 3\n20 3 1\n20 1 3\n": "Columns 2 and 3.*--network-columns",
    "Ann Lee Bo Ray\nBo Ray Cy\n": "[Cc]olumns",
    "from,to\nAl,Bo\nLee, Ann,Bo\n": "too many cells in row 3",
    "al,bo\nbo;cy\nbo,di\n": "row 2 .'bo;cy'",
    "al,bo\n#cy,bo\n": "'#cy' in row 2 is an id or a comment",
    'al,bo\n"cy,bo\ncy,di\n': "quotation mark in row 2",
    "from,to\n1,2\n#REF!,3\n": "Row 3 has the id '#REF!'",
    "from,to\n1.23457E+12,2\n": "Row 2.*rounded",
    "from,to,to\n1,2,3\n": "Two columns are named 'to'",
    ";A;B;C\nA;0;1;0\nB;1;0;1\nC;0;1;0\n": "adjacency matrix",
    "1 2 3 4\n2 3\n3 4 5\n4 5\n5 1\n": "lists a vertex's neighbours",
    b"al,bo\n\x81\x00,bo\n": "not text",
    "Id,Label\n1,Al\n2,Bo\n": "list of vertices",
    "c made\np edge 2 1\ne 1 2\n": "DIMACS",
    '{"nodes": []}': "JSON",
    "<!DOCTYPE html><html></html>": "web page",
    '<graphml><graph><node id="a"/>': "cut short",
    "graph [ node [ id 1 ]": "cut short",
    "*Vertices 2\n*Edges\n1 3\n": "Vertex 3 is not one of the 2",
    "%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n": "cut short",
    "%%MatrixMarket matrix coordinate pattern general\n3 2 1\n1 2\n": "must be square",
    gzip.compress(CLEAN.encode())[:-9]: "cut short",
    build_zip(**{"a.csv": CLEAN, "b.csv": CLEAN}): "'a.csv', 'b.csv'",
    build_workbook(May=ROWS, June=ROWS): "'May', 'June'.*--network-sheet",
}


@pytest.mark.parametrize(
    ("content", "message"), INVALID_FILES.items(), ids=range(len(INVALID_FILES))
)
def test_ambiguous_or_corrupt_file_is_refused_by_cause(content, message):
    with pytest.raises(InputError, match=message):
        parse_network(content)


def test_each_disambiguating_option_works():
    assert parse_network("4 3\n1 2\n2 3\n3 4\n", header=True).edge_count == 3
    assert "who" in parse_network("who,whom\n" + WORDS, header=False).labels
    assert len(parse_network("20 1 2\n40 2 3\n60 3 1\n", columns=(2, 3))) == 3
    assert parse_network("Title\nx,Left,Right\n0,a,b\n", columns=("left", "RIGHT")).labels == [
        "a",
        "b",
    ]
    assert parse_network(build_workbook(May=ROWS, June=[(5, 6)]), sheet="June").labels == ["5", "6"]
    with pytest.raises(InputError, match=r"no column 'age'.*'from', 'to'"):
        parse_network("from,to\n1,2\n", columns=("from", "age"))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: Cannot open"):
        read_network(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("MAX_FILE_BYTES", CLEAN),
        ("MAX_UNPACKED_BYTES", gzip.compress(CLEAN.encode())),
        ("MAX_UNPACKED_BYTES", build_zip(a=CLEAN)),
        ("MAX_EDGES", CLEAN),
        ("MAX_EDGES", GML),
        ("MAX_VERTICES", CLEAN),
    ],
    ids=range(6),
)
def test_limits(limit, content, monkeypatch):
    monkeypatch.setattr(files, limit, 3)
    with pytest.raises(LimitError, match="the limit is 3"):
        parse_network(content)


@pytest.mark.parametrize(
    "text",
    ["*Vertices 9999999999\n", "%%MatrixMarket matrix coordinate real general\n5 5 9999999999\n"],
)
def test_a_declared_size_past_the_limit_is_refused_before_any_is_made(text):
    with pytest.raises(LimitError):
        parse_network(text)


IDS = st.text("ab07 #%,;|'\"é<=", min_size=1, max_size=4).filter(
    lambda text: text == text.strip() and "'=" not in text and "0" not in text.partition(",")[2]
)


@pytest.mark.slow
@settings(SEEDED, max_examples=60)
@given(
    pairs=st.lists(st.tuples(IDS, IDS), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t| "),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    top=st.sampled_from(["", "\ufeff", "Contacts\n\n", "# a comment\n"]),
    order=st.permutations(range(3)),
)
@example(pairs=[("a", "b"), ("b=7", "é")], separator=",", line_end="\n", top="", order=[0, 1, 2])
def test_any_ids_survive_any_dialect(pairs, separator, line_end, top, order):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=csv.QUOTE_ALL)
    for row in [("Source", "TARGET", "when"), *((a, b, "May") for a, b in pairs)]:
        writer.writerow([row[at] for at in order])
    expected = nx.Graph(pairs)
    expected.remove_edges_from(list(nx.selfloop_edges(expected)))
    result = parse_network(top + text.getvalue()).to_networkx()
    assert (set(result), set(map(frozenset, result.edges))) == (
        set(expected),
        set(map(frozenset, expected.edges)),
    )


@pytest.mark.slow
@settings(SEEDED, max_examples=40)
@given(
    pairs=st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=20),
    separator=st.sampled_from([",", ", ", ";", "\t", " ", "   "]),
    shuffle=st.randoms(),
)
def test_positions_do_not_depend_on_the_order_of_rows(pairs, separator, shuffle):
    shuffle.shuffle(pairs)
    network = parse_network("".join(f"{a}{separator}{b}\n" for a, b in pairs), header=False)
    assert network.labels == [str(v) for v in sorted({v for pair in pairs for v in pair})]
    assert get_edge_set(network) == {(str(min(p)), str(max(p))) for p in pairs if p[0] != p[1]}


TOKENS = ["1", "2", "a", "from", "to", "NA", ",", ",", ";", "\t", " ", "\n", "\n", '"', "#", "%"]


@pytest.mark.slow
@settings(SEEDED, max_examples=100)
@given(st.lists(st.sampled_from(TOKENS), max_size=25).map("".join))
@example("from,to")
def test_any_text_gives_a_network_or_a_message(text):
    with suppress(InputError):
        assert len(parse_network(text)) > 0
