"""Each format against its specification, and the names of those that are not read."""

import io
import math

import networkx as nx
import pytest

from diffalign import InputError, read_cascade, read_network
from diffalign.io.formats.signatures import detect_graph_reader
from tests.support.reading import get_edge_set, parse_cascade, parse_network

VERTICES = '1 "a"\n2 "b"\n3 "c"\n'
GRAPHML = '<?xml version="1.0"{}?><graphml><edge source="a" target="{}"/></graphml>'


@pytest.mark.parametrize(
    "text",
    [
        f"*Vertices 3 1\n{VERTICES}*Matrix\n1 1\n",
        f'*Vertices 3\n{VERTICES}*Arcs :1 "likes"\n1 2\n*Edges\n2: 1 3 1\n',
        f"*Network one\n*Vertices 3\n{VERTICES}*Edges\n1 2\n1 3\n*Vector x\n*Vertices 3\n1\n2\n3",
        "a pp b\na pd c\n",
        '{"nodes": [{"id": "a"}], "edges": [{"source": "a", "target": "b"},'
        '{"source": "a", "target": "c"}]}'.replace("}], ", '}, {"id": "b"}, {"id": "c"}], '),
        "(b:1,'c'[note]:2)a;\n",
        "900\ta\t1500000000\t3\ta:0 a/b:30 a/c:45\n",
    ],
    ids=range(7),
)
def test_one_star_in_many_formats(text):
    network = parse_network(text)
    assert (len(network), get_edge_set(network)) == (3, {("a", "b"), ("a", "c")})


def test_sif_by_its_name_has_several_targets_and_lone_vertices(tmp_path):
    (tmp_path / "x.sif").write_text("a b\tknows\tc\td\ne\n")
    network = read_network(tmp_path / "x.sif")
    assert (len(network), get_edge_set(network)) == (4, {("a b", "c"), ("a b", "d")})


def test_trees_keep_their_direction_and_times():
    links = {("a", "b"), ("a", "c"), ("b", "d")}
    assert set(parse_cascade("((d)b,c)a;").to_networkx().edges) == links
    reposts = parse_cascade("9\ta\t1500000000\t4\ta:0 a/b:30 a/c:45 a/b/d:90")
    assert set(reposts.to_networkx().edges) == links
    assert reposts.attributes[reposts.time].tolist() == [0, 30, 45, 90]


def test_a_comment_in_matrix_market_is_a_size_only_where_there_is_none():
    header = "%%MatrixMarket matrix coordinate real symmetric\n% 2024\n% 9 9 3\n"
    network = parse_network(f"{header}3 3 2\n2 1 0\n3 2 4\n")
    assert (len(network), network.edge_attributes["weight"].tolist()) == (3, [0, 0, 4, 4])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Zoé", GRAPHML.format("", "Zoé").encode()),
        ("Zoé", GRAPHML.format(' encoding="ISO-8859-1"', "Zoé").encode("latin-1")),
        ("Zoé", GRAPHML.format(' encoding="UTF-16"', "Zoé").encode("utf-16")),
        ("山田", GRAPHML.format(' encoding="Shift_JIS"', "山田").encode("shift_jis")),
        ("Zoé", 'graph [ node [id 1 label "a"] node [id 2 label "Zoé"] ]'.encode("latin-1")),
        ("Zoé", "from,to\r\na,Zoé\r\n".encode("cp1252")),
        # As Windows-1252, these bytes would score better.
        ("€5 Søren", "from,to\na,€5 Søren\r\n".encode()),
        ("👩‍💻✅ 败百", "from,to\na,👩‍💻✅ 败百\n".encode()),
    ],
    ids=range(8),
)
def test_encodings(name, content):
    assert set(parse_network(content).labels) == {"a", name}


@pytest.mark.parametrize("read", [read_network, read_cascade])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is an image"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "is an image"),
        (b'<?xml version="1.0"?><svg/>', "is an image"),
        (b"%PDF-1.7\n1 0 obj\n", "PDF"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"#NEXUS\nbegin trees;\n", "NEXUS"),
        (b"((a,b),(c,d));", "Newick tree has nodes with no name"),
        (b"((a,b)95,(c,d)80)100;", "phylogeny"),
        (b"((a,b)c;", "brackets do not match"),
        (b"1\ta\t9\t2\ta:0 a/b:3\n2\tc\t9\t1\tc:0\n", "repost paths of 2 posts"),
        (b"*Network a\n*Vertices 1\n*Network b\n*Vertices 1\n", "second network, 'b'"),
        (b"<graphml><graph></graph><graph></graph></graphml>", "second graph"),
        (b'<?xml version="1.0" encoding="nonsense"?><graphml/>', "encoding that it declares"),
        (b'[{"from": 1, "to": 2}]', "not the node-link form"),
        (b'{"nodes": [{"id": "a"}], "links": [{"source": 0, "target": 0}]}', "no node has such"),
        (b'```json\n{"nodes": []}\n```', "JSON is damaged"),
    ],
    ids=range(16),
)
def test_what_is_not_read_is_called_by_its_name(read, content, message):
    with pytest.raises(InputError, match=message):
        read(io.BytesIO(content))


def build_gexf(nodes="", edges="", graph="", declarations=""):
    return (
        f'<gexf version="1.3"><graph {graph}>{declarations}<nodes>{nodes}</nodes>'
        f"<edges>{edges}</edges></graph></gexf>"
    )


def read_graph(text):
    return detect_graph_reader(text.encode(), "")(text.encode())


def list_edge_rows(text):
    graph = read_graph(text)
    columns = [graph.first, graph.second, *(cells for _, cells in graph.edge_attributes.items())]
    return list(graph.edge_attributes), list(zip(*columns, strict=True))


@pytest.mark.parametrize(
    ("written", "expected"),
    [("3e-05", 3e-05), ("2E+3", 2000), ("1.E-05", 1e-05), (".5", 0.5), ("7", 7), ("NaN", math.nan)],
)
def test_gml_numbers_keep_their_value(written, expected):
    network = parse_network(
        'graph [ node [ id 0 label "a 1e3" ] node [ id 1 label "b" ] node [ id 2 label 007 ]\n'
        f"edge [ source 0 target 1 weight 0.25 ] edge [ source 1 target 2 weight {written} ] ]"
    )
    assert set(network.labels) == {"a 1e3", "b", "007"}
    weight = network.edge_attributes["weight"][network.start[network.position["007"]]]
    assert weight == pytest.approx(expected, nan_ok=True)


def test_a_gexf_edge_with_no_weight_has_the_weight_one():
    edges = '<edge source="a" target="b" weight="4.0"/><edge source="b" target="c"/>'
    assert parse_network(build_gexf(edges=edges)).edge_attributes["weight"].tolist() == [4, 4, 1, 1]


@pytest.mark.parametrize(
    ("default", "first", "second", "expected"),
    [
        ("", 'type="directed"', 'type="directed"', True),
        ("", 'type="directed"', "", False),
        ('defaultedgetype="directed"', "", 'type="undirected"', False),
        ('defaultedgetype="directed"', "", 'type="mutual"', False),
        ('edgedefault="undirected"', 'directed="true"', 'directed="1"', True),
        ('edgedefault="directed"', "", 'directed="false"', False),
        ('edgedefault="directed"', "", "", True),
    ],
)
def test_a_graph_is_directed_if_every_edge_is(default, first, second, expected):
    edges = f'<edge source="a" target="b" {first}/><edge source="a" target="c" {second}/>'
    assert read_graph(build_gexf(edges=edges, graph=default)).directed is expected


def test_graphml_data_belongs_to_the_enclosing_element():
    graph = read_graph(
        '<graphml><key id="k" attr.name="floor"/><graph><node id="ward"><graph>'
        '<node id="a"><data key="k">1</data><port name="p"><data key="k">5</data></port></node>'
        '<node id="b"><data key="k">2</data><data key="undeclared">x</data></node>'
        '<data key="k">8</data></graph><data key="k">7</data></node>'
        '<data key="k">9</data></graph></graphml>'
    )
    expected = {"floor": ["7", "1", "2"], "undeclared": ["", "", "x"]}
    assert graph.attributes.to_dict("list") == expected


def test_yed_labels_become_names():
    node = (
        '<node id="{}"><data key="d"><y:ShapeNode><y:NodeLabel hasText="false"/><y:NodeLabel>{}'
        "<y:LabelModel>\n</y:LabelModel></y:NodeLabel></y:ShapeNode></data></node>"
    )
    network = parse_network(
        '<graphml><key id="d" for="node" yfiles.type="nodegraphics"/><graph>'
        f"{node.format('n0', 'ash')}{node.format('n1', 'birch')}</graph></graphml>"
    )
    assert {key: list(values) for key, values in network.attributes.items()} == {
        "name": ["ash", "birch"]
    }


@pytest.mark.parametrize(
    "text",
    [
        build_gexf(
            edges='<edge source="a" target="b" weight="3"><spells><spell start="1" end="2"/>'
            '<spell start="5" end="Infinity"/></spells></edge>'
            '<edge source="b" target="c" startopen="7" end="9"/>'
        ),
        build_gexf(
            edges='<edge source="a" target="b" weight="3" intervals="&lt;[1, 2]; [5, Infinity]>"/>'
            '<edge source="b" target="c" intervals="&lt;[7, 9]>"/>'
        ),
        f"*Vertices 3\n{VERTICES}*Arcs\n1 2 3 [1-2,5-*]\n\n*Arcs\n2 3 [7-9]\n",
    ],
    ids=["gexf-spells", "gexf-intervals", "pajek"],
)
def test_each_spell_of_an_edge_is_a_row(text):
    rows = [("a", "b", "3", "1", "2"), ("a", "b", "", "5", ""), ("b", "c", "1", "7", "9")]
    assert list_edge_rows(text) == (["weight", "start", "end"], rows)


def test_gexf_timestamps_and_node_times_are_kept():
    nodes = '<node id="a" start="1"/><node id="b"><spells><spell start="4"/></spells></node>'
    text = build_gexf(nodes, '<edge source="a" target="b" timestamps="&lt;[4, 6]>"/>')
    assert read_graph(text).attributes.to_dict("list") == {"start": ["1", "4"]}
    assert list_edge_rows(text) == (["start"], [("a", "b", "4"), ("a", "b", "6")])


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf, nx.write_gml])
def test_parallel_edges_keep_their_times(write):
    dates, file = ["2024-03-01", "2024-03-05"], io.BytesIO()
    write(nx.MultiGraph([("a", "b", {"time": date}) for date in dates]), file)
    assert list_edge_rows(file.getvalue().decode()) == (["time"], [("a", "b", d) for d in dates])


def test_values_that_are_left_out_are_noted():
    values = '<attvalue for="0" value="S" end="3"/><attvalue for="0" value="I" start="3"/>'
    graph = read_graph(
        build_gexf(
            f'<node id="a"><attvalues>{values}</attvalues></node>',
            declarations='<attributes class="node"><attribute id="0" title="state"/></attributes>',
        )
    )
    assert graph.attributes["state"].tolist() == ["S"]
    assert "first value of 'state'" in graph.notes[1]
    assert "'wards'" in read_graph('{"nodes": [{"id": 1, "wards": [1, 2]}], "links": []}').notes[1]


def test_a_pajek_project_may_start_with_a_partition():
    network = parse_network(
        "*Partition kind\n*Vertices 3\n1\n1\n2\n*Vector other\n*Vertices 1\n0.5\n"
        f"*Network ties\n*Vertices 3\n{VERTICES}*Arcs\n1 2 c Blue\n2 3 1\n"
    )
    assert (get_edge_set(network), network.edge_attributes) == ({("a", "b"), ("b", "c")}, {})
    assert network.attributes["kind"].tolist() == [1, 1, 2]
    assert any("Left out 'other'" in note for note in network.notes)
    with pytest.raises(InputError, match="no network"):
        parse_network("*Partition kind\n*Vertices 2\n1\n2\n")
