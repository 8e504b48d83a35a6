"""Imports run in one direction, between packages as between modules, and a name has one meaning."""

import ast
import subprocess
import sys
from collections import Counter, defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from diffalign.aligners.methods import METHODS

ROOT = Path(__file__).parents[1]
LAYERS = [
    ["validation", "formatting"],
    ["options"],
    ["model"],
    ["compute", "theory"],
    ["io"],
    ["aligners", "examples"],
    ["experiments"],
    ["risk"],
    ["plots"],
    ["reports"],
    ["teaching"],
    ["ui"],
    ["cli", "__main__"],
]
LAYER_INDEX = {name: index for index, names in enumerate(LAYERS) for name in names}
MAX_FILES_PER_DIRECTORY = 22


@cache
def parse_modules():
    """Map each module's dotted name to its syntax tree."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
            path.read_text(encoding="utf-8")
        )
        for path in (ROOT / "diffalign").rglob("*.py")
    }


def iterate_imports(module):
    """Yield every module that `module` imports, including lazy and type-only imports."""
    for node in ast.walk(parse_modules()[module]):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in parse_modules() else node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@cache
def build_import_graph():
    """The top-level module is excluded, since it only re-exports public names lazily."""
    modules = parse_modules().keys() - {"diffalign"}
    return {module: modules.intersection(iterate_imports(module)) for module in modules}


def build_sibling_graph(import_graph):
    """Lift each import to the two children of its modules' closest common package."""
    graph = defaultdict(set)
    for importer, imports in import_graph.items():
        for imported in imports:
            ours, theirs = importer.split("."), imported.split(".")
            for depth, (a, b) in enumerate(zip(ours, theirs, strict=False), 1):
                if a != b:
                    graph[".".join(ours[:depth])].add(".".join(theirs[:depth]))
                    break
    return graph


def get_layer_index(module):
    return LAYER_INDEX[module.split(".")[1]]


def test_no_module_imports_a_higher_layer():
    upward_imports = {
        (importer, imported)
        for importer, imports in build_import_graph().items()
        for imported in imports
        if get_layer_index(imported) > get_layer_index(importer)
    }
    assert upward_imports == set()


def test_modules_form_no_import_cycle():
    order = list(TopologicalSorter(build_import_graph()).static_order())
    assert order.index("diffalign.model.cascade") < order.index("diffalign.aligners.api")


def test_packages_form_no_import_cycle_at_any_depth():
    order = list(TopologicalSorter(build_sibling_graph(build_import_graph())).static_order())
    assert order.index("diffalign.io") < order.index("diffalign.aligners")
    assert order.index("diffalign.io.tables") < order.index("diffalign.io.readers")


def test_a_cycle_between_packages_shows_although_their_modules_form_none():
    graph = build_sibling_graph({"p.a.x": {"p.b.y"}, "p.b.z": {"p.a.w"}})
    assert graph == {"p.a": {"p.b"}, "p.b": {"p.a"}}


@pytest.mark.parametrize("top_directory", ["diffalign", "tests", "benchmarks"])
def test_no_directory_has_too_many_modules(top_directory):
    counts = Counter(path.parent for path in (ROOT / top_directory).rglob("[!_]*.py"))
    assert max(counts.values()) <= MAX_FILES_PER_DIRECTORY, counts.most_common(1)


def test_only_the_dashboard_and_the_command_line_import_streamlit():
    importers = {
        module.split(".")[1]
        for module in build_import_graph()
        for imported in iterate_imports(module)
        if imported.split(".")[0] == "streamlit"
    }
    assert importers == {"ui", "cli"}


@pytest.mark.slow
def test_the_public_names_load_no_streamlit():
    code = (
        "import sys, diffalign; [getattr(diffalign, name) for name in diffalign.__all__];"
        "sys.exit('streamlit' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_no_module_compares_a_method_name():
    """Modules query the method's record instead, so that a user's function works everywhere."""
    comparing_modules = {
        module
        for module, tree in parse_modules().items()
        for comparison in ast.walk(tree)
        if isinstance(comparison, ast.Compare | ast.MatchValue)
        for node in ast.walk(comparison)
        if isinstance(node, ast.Constant) and node.value in METHODS
    }
    assert comparing_modules == set()


def test_no_two_public_classes_share_a_name():
    nodes = (node for tree in parse_modules().values() for node in tree.body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1 and name[0] != "_"] == []
