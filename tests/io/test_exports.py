"""Exported timestamps and unions of trees read back unchanged."""

import numpy as np
import pytest

import diffalign
from diffalign import Network
from diffalign.io.writers.exports import build_data_files
from diffalign.model.town import invented_outbreak, invented_reposts


def write_files(directory, outbreak):
    for name, data in build_data_files(outbreak.cascade, outbreak.network, outbreak.truth).items():
        (directory / name).write_bytes(data)


def simulate_with_numeric_times():
    edges, labels = [(0, 1), (1, 0), (1, 2), (2, 3), (0, 1)], list("abcde")
    network = Network.from_edges(
        edges,
        labels,
        None,
        {"weight": np.arange(5.0)},
        contact_times=[5.5, 90, np.nan, 40, 70],
        contact_durations=[1, 2, 3, 4, 5],
    )
    return diffalign.simulate(base=network, s=1, q=1, lag=1, min_size=2, rng=0)


@pytest.mark.parametrize(
    "draw", [simulate_with_numeric_times, lambda: invented_outbreak(60, 10, timestamps=True)]
)
def test_contacts_round_trip(draw, tmp_path):
    outbreak = draw()
    write_files(tmp_path, outbreak)
    expected, network = outbreak.network, diffalign.read_network(tmp_path / "network.csv")
    assert list(network.labels) == list(expected.labels)
    np.testing.assert_array_equal(network.edges(), expected.edges())
    for name in ("start", "time", "duration"):
        np.testing.assert_array_equal(
            getattr(network.contacts, name), getattr(expected.contacts, name)
        )
    for name, column in expected.edge_attributes.items():
        np.testing.assert_array_equal(network.edge_attributes[name], column)


def test_a_union_round_trips(tmp_path):
    def list_posts(cascade):
        posts = cascade.posts
        users = [*(cascade.labels[u] for u in posts.case), ""]
        trees = [posts.tree_labels[index] for index in posts.tree]
        parents, sexes = [users[row] for row in posts.parent], cascade.attributes["sex"][posts.case]
        return sorted(zip(trees, users, parents, posts.time, sexes, strict=False))

    outbreak = invented_reposts(100, 15)
    write_files(tmp_path, outbreak)
    assert list_posts(diffalign.read_cascade(tmp_path / "cascade.csv")) == list_posts(
        outbreak.cascade
    )


def test_a_failed_export_writes_no_file(tmp_path):
    (tmp_path / "run.json").symlink_to(tmp_path / "blocked" / "run.json")
    (tmp_path / "blocked").touch()
    with pytest.raises(OSError, match=r"run\.json"):
        diffalign.export_run(diffalign.simulate(50, 3, rng=0), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["blocked", "run.json"]
