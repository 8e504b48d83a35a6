"""A random table, in any supported form, reads back equal or is refused by name."""

import gzip
import random
from itertools import combinations

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from diffalign import InputError, LimitError, read_cascade, read_network
from diffalign.io import files
from tests.support.reading import get_link_set, parse_cascade, parse_network

DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%Y%m%d", "%d%m%Y"]


def write_text(frame, path, rng):
    separator = rng.choice(",;\t|")
    text = frame.to_csv(
        index=rng.random() < 0.3, sep=separator, decimal="," if separator == ";" else ".",
        date_format=rng.choice(DATE_FORMATS), na_rep=rng.choice(["", "NA"]),
    )  # fmt: skip
    data = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    path.write_bytes(gzip.compress(data) if rng.random() < 0.2 else data)


WRITERS = {
    "csv": write_text,
    "xlsx": lambda frame, path, _: frame.to_excel(path, index=False),
    "parquet": lambda frame, path, _: frame.to_parquet(path),
    "dta": lambda frame, path, rng: frame.to_stata(path, version=rng.choice([114, 118])),
    "sav": lambda frame, path, _: pyreadstat.write_sav(frame, path),
}


def draw_line_list(rng):
    size = rng.randint(3, 25)
    spelling = rng.choice([int, "C{}".format, "{:04}".format])
    ids = [spelling(number) for number in rng.sample(range(1, 60), size)]
    parents = [rng.randrange(-1, case) if case > 1 else case - 1 for case in range(size)]
    frame = pd.DataFrame({
        "case_id": ids,
        "infector": [None if parent < 0 else ids[parent] for parent in parents],
        "onset": pd.date_range(f"2024-{rng.randint(1, 12)}-13", periods=size, freq="2D"),
        "age": [rng.randint(0, 90) for _ in ids],
        "height": [rng.choice([np.nan, rng.randint(100, 199) / 100]) for _ in ids[1:]] + [1.5],
        "town": [rng.choice(["Bogotá", "Lyon; Rhône", "St. Ives, Cambs"]) for _ in ids],
        "band": [rng.choice(["0_9", "10_19", "[20,Inf)"]) for _ in ids],
    })  # fmt: skip
    links = {
        (str(ids[parent]), str(ids[case])) for case, parent in enumerate(parents) if parent >= 0
    }
    rows, columns = rng.sample(range(size), size), rng.sample(list(frame), frame.shape[1])
    return frame.loc[rows, columns].reset_index(drop=True), links


@pytest.mark.parametrize(
    ("extension", "seed"),
    [(name, seed) for name in WRITERS for seed in range(8 if name == "csv" else 2)],
)
@pytest.mark.slow
def test_line_lists(extension, seed, tmp_path):
    rng = random.Random(f"{extension}{seed}")
    frame, links = draw_line_list(rng)
    WRITERS[extension](frame, path := tmp_path / f"cases.{extension}", rng)
    cascade = read_cascade(path)
    assert (get_link_set(cascade), cascade.time) == (links, "onset")
    expected = frame.set_index(frame["case_id"].astype(str)).loc[cascade.labels]
    assert set(cascade.attributes) == set(frame) - {"case_id", "infector"}
    for name, column in cascade.attributes.items():
        np.testing.assert_array_equal(column, expected[name].to_numpy(column.dtype))


def draw_headerless_table(layout, rng):
    """Each letter of `layout` is a column: ids i and j, time, weight, row number or age."""
    first_id, spelling = rng.choice([0, 1, 101]), rng.choice(["{}", "{}", "P{}"])
    ids = [spelling.format(first_id + k) for k in range(rng.randint(4, 12))]
    if "c" in layout:
        pairs = [(rng.choice(ids[:k]) if k else "", ids[k]) for k in range(len(ids))]
    else:
        pairs = rng.sample(list(combinations(ids, 2)), rng.randint(3, len(ids) + 2))
        pairs = sorted(pairs) if rng.random() < 0.5 else pairs
    times = sorted(rng.choices(range(1, rng.choice([10, 200])), k=len(pairs)))
    rows = [
        {"i": a, "p": a, "j": b, "c": b, "t": t, "n": n, "w": rng.randint(1, 9)}
        | {"a": rng.randint(1, 80)}
        for n, ((a, b), t) in enumerate(zip(pairs, times, strict=True), 1)
    ]
    return "\n".join(",".join(str(row[key]) for key in layout) for row in rows), pairs


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["ij", "ijw", "tij", "nij", "tijw", "pc", "cp", "cpa"])
def test_small_headerless_tables(layout):
    """A cascade's layout has its case as c and its parent as p."""
    rng, read_count = random.Random(layout), 0
    parse, edge_type = (parse_cascade, tuple) if "c" in layout else (parse_network, frozenset)
    for _ in range(8):
        text, pairs = draw_headerless_table(layout, rng)
        try:
            edges = parse(text).to_networkx().edges
        except InputError as error:
            assert "header" in str(error) or "olumns" in str(error)
            continue
        assert set(map(edge_type, edges)) == {edge_type(pair) for pair in pairs if pair[0]}, text
        read_count += 1
    assert read_count >= 2


def test_parquet_keeps_long_ids_and_respects_the_row_limit(tmp_path, monkeypatch):
    ids = pd.array([2**60 + 1, 2**60 + 2, None], "Int64")
    pd.DataFrame({"source": ids[[0, 1]], "target": ids[[1, 2]]}).to_parquet(tmp_path / "edges")
    assert read_network(tmp_path / "edges").labels == [str(2**60 + 1), str(2**60 + 2)]
    monkeypatch.setattr(files, "MAX_EDGES", 1)
    with pytest.raises(LimitError, match="2 rows"):
        read_network(tmp_path / "edges")
