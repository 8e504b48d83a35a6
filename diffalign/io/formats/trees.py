"""The formats made for one tree: Newick, and the paths of a post's reposts."""

import re
from collections import Counter
from itertools import pairwise

from diffalign.io import files
from diffalign.io.formats.graph import FileGraph, build_record_frame, to_text_series
from diffalign.io.parsing.ids import is_number
from diffalign.validation import InputError, format_labels

# A comment, a branch's length, a label in quotes or not, or a sign.
_NEWICK_TOKEN = re.compile(r"\[[^\[\]]*\]|:[^,();\[]*|'(?:[^']|'')*+'|[^\s,():;\[\]']+|\S")


def read_newick(data: bytes) -> FileGraph:
    """Read a Newick tree. Every node must have a name. Lengths and comments are left out."""
    labels, parents, node = [""], [-1], 0
    for token in _NEWICK_TOKEN.findall(files.decode_text(data).strip().removesuffix(";")):
        if token in "(,;":
            parents.append(node if token == "(" else parents[node])
            labels.append("")
            node = len(labels) - 1
        elif token == ")":
            node = parents[node]
        elif token[0] == "'":
            labels[node] = token[1:-1].replace("''", "'")
        elif token[0] not in ":[":
            labels[node] = f"{labels[node]} {token}".lstrip()
        if node < 0:
            break
    if node < 0 or parents[node] >= 0:
        raise InputError("The Newick tree's brackets do not match.")
    inner_nodes = set(parents)
    kinds = {(index in inner_nodes, is_number(label)) for index, label in enumerate(labels)}
    # Numbers on the inner nodes alone are a phylogeny's support values.
    if "" in labels or kinds == {(True, True), (False, False)}:
        raise InputError(
            "This Newick tree has nodes with no name, as a phylogeny has. In a cascade every node "
            "is a case. Name them all, or give a table of who infected whom."
        )
    if duplicates := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(
            f"The Newick tree has more than one node called {format_labels(duplicates)}."
        )
    first = [labels[parent] for parent in parents if parent >= 0]
    second = [label for label, parent in zip(labels, parents, strict=True) if parent >= 0]
    return FileGraph(
        to_text_series(labels),
        to_text_series(first),
        to_text_series(second),
        ["Read a Newick tree."],
        directed=True,
    )


def read_repost_paths(data: bytes) -> FileGraph:
    """A post's row ends in paths such as 11/12/14:90, each with the time of its last repost."""
    posts = files.decode_text(data).strip().split("\n")
    if len(posts) > 1:
        raise InputError(
            f"The file has the repost paths of {len(posts):,} posts, and each is a cascade. Save "
            "the row of one post in a file of its own."
        )
    onsets: dict[str, str] = {}
    links: dict[tuple[str, str], None] = {}
    for entry in posts[0].rpartition("\t")[2].split():
        path, _, time = entry.partition(":")
        users = path.split("/")
        onsets.setdefault(users[-1], time)
        links |= dict.fromkeys(pairwise(users))
    first, second = (to_text_series([link[end] for link in links]) for end in (0, 1))
    attributes = build_record_frame(({"onset": time} for time in onsets.values()), [])
    return FileGraph(
        to_text_series(list(onsets)), first, second, ["Read repost paths."], True, attributes
    )
