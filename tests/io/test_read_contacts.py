"""Contact times and durations, from every form of edge list."""

from datetime import datetime, timedelta

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from diffalign import InputError, read_network
from tests.support.reading import parse_network

PAIRS = [(a, a % 7 + 1) for a in range(1, 8)]
# Two ids, and the seconds since 09:00 on 14 March 2024.
CONTACTS = [(*PAIRS[k * 3 % 7], 600 + 60 * k) for k in range(21)]
ORIGIN = datetime(2024, 3, 14, 9)
UNIX_ORIGIN = 1_710_406_800


def format_table(header, row):
    rows = (
        row.format(
            a=a, b=b, t=t, end=t + 30, unix=UNIX_ORIGIN + t, date=ORIGIN + timedelta(seconds=t),
            end_date=ORIGIN + timedelta(seconds=t + 30), serial=45_365.375 + t / 86_400,
        )
        for a, b, t in CONTACTS
    )  # fmt: skip
    return "\n".join([header, *rows])


def assert_contacts(network, duration=None):
    contacts = network.contacts
    times = contacts.numeric_time - UNIX_ORIGIN * contacts.has_dates
    ends = np.array(network.labels, dtype=int)[network.edges()[contacts.edge]]
    actual = sorted((*sorted(pair), t) for pair, t in zip(ends.tolist(), times, strict=True))
    assert actual == sorted((*sorted((a, b)), t) for a, b, t in CONTACTS)
    durations = None if contacts.duration is None else set(contacts.duration)
    assert durations == (duration and {duration})


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("source,target,time", "{a},{b},{t}"),
        ("timestamp,sender,recipient", "{t},{a},{b}"),
        ("t i j", "{t} {a} {b}"),
        ("from;to;time_step;distance", "{a};{b};{t};1,5"),
        ("# timestamp,user_a,user_b,rssi", "{t},{a},{b},-80"),
        ("source,target,seen", "{a},{b},{date}"),
        ("source,target,time", "{a},{b},{unix}000"),
        ("source,target,time", "{a},{b},{serial}"),
        ("source,target,Date,Time", "{a},{b},{date:%d/%m/%Y},{date:%H:%M}"),
        ("", "{t}\t{a}\t{b}\t3B\t3B"),
        ("", "{a} {b} {t}"),
        ("", "{a} {b} {unix}"),
        ("% sym positive", "{a} {b} 1 {t}"),
    ],
)
@pytest.mark.slow
def test_times_are_kept_and_are_not_weights(header, row):
    network = parse_network(format_table(header, row))
    assert_contacts(network)
    assert list(network.edge_attributes) == ["contacts"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("source,target,time,duration", "{a},{b},{t},30"),
        ("source,target,start,end", "{a},{b},{t},{end}"),
        ("onset,terminus,tail,head", "{t},{end},{a},{b}"),
        ("person 1,person 2,From,To", "{a},{b},{date},{end_date}"),
        ("source,target,date,start,end", "{a},{b},{date:%F},{date:%T},{end_date:%T}"),
        ("source,target,time,minutes", "{a},{b},{date},0.5"),
        ("source,target,time,duration", "{a},{b},{date},0:00:30"),
        ("source,target,time (s),duration (min)", "{a},{b},{t},0.5"),
        ("", "{a} {b} {t} {end}"),
    ],
)
def test_durations_are_in_the_unit_of_the_times(header, row):
    assert_contacts(parse_network(format_table(header, row)), 30)


def test_python_sources():
    assert_contacts(read_network([(t, a, b) for a, b, t in CONTACTS]))
    assert_contacts(read_network([(t, a, b) for a, b, t in reversed(CONTACTS)]))
    assert_contacts(read_network(np.array(CONTACTS)[:, [2, 0, 1]]))
    assert_contacts(read_network((ORIGIN + timedelta(0, t), a, b) for a, b, t in CONTACTS))
    assert_contacts(read_network([(a, b, {"time": t, "duration": 30}) for a, b, t in CONTACTS]), 30)
    frame = pd.DataFrame(CONTACTS, columns=["u", "v", "when"])
    frame["when"] = pd.to_datetime(frame["when"] + UNIX_ORIGIN, unit="s", utc=True)
    frame["when"] = frame["when"].dt.tz_convert("Asia/Tokyo")
    assert_contacts(read_network(frame.assign(duration=pd.Timedelta(seconds=30))), 30)


def test_short_lists_of_tuples():
    assert read_network([(1, "a", "b"), (2, "b", "c")]).contacts.time.tolist() == [1, 2]
    weighted = read_network([(1, 2, 3), (2, 3, 1)])
    assert (weighted.contacts, weighted.to_networkx().edges[1, 2]) == (None, {"weight": 3})


def test_parallel_edges_of_a_graph_file(tmp_path):
    graph = nx.MultiGraph([(a, b, {"clock": t, "distance": 2}) for a, b, t in CONTACTS])
    nx.write_graphml(graph, tmp_path / "graph")
    network = read_network(tmp_path / "graph", roles={"clock": "time"})
    assert_contacts(network)
    assert list(network.edge_attributes) == ["contacts"]


def test_contacts_listed_in_both_directions_count_once():
    assert_contacts(parse_network(format_table("source,target,time", "{a},{b},{t}\n{b},{a},{t}")))


def test_an_ignored_time_column_is_not_replaced():
    text = format_table("source,target,time,day,duration", "{a},{b},{t},1,30")
    network = parse_network(text, roles={"time": "ignored"})
    assert (network.contacts, list(network.edge_attributes)) == (None, ["contacts", "duration"])


def test_an_unnamed_column_that_may_be_a_time_is_not_summed():
    network = parse_network("".join(f"{a} {b} {t}\n" for a, b, t in reversed(CONTACTS)))
    assert list(network.edge_attributes) == ["contacts"]
    assert "column 3 may hold times or weights" in " ".join(network.notes)


def test_invalid_times_and_durations_are_reported_and_their_edges_are_kept():
    rows = ["a,b,1700000000,-1", "b,c,1700000060,5", "c,d,0,5", "d,e,1700000090,5", "e,f,late,5"]
    network = parse_network("\n".join(["source,target,time,duration", *rows]))
    assert network.contacts.count.tolist() == [1, 1, 0, 1, 0]
    assert "'0', 'late' in rows 4, 6" in " ".join(network.notes)
    assert "negative: '-1' in row 2" in " ".join(network.notes)


def test_ambiguous_dates_need_day_first():
    text = "source,target,date\na,b,01/03/2024\n"
    with pytest.raises(InputError, match="day_first"):
        parse_network(text)
    assert parse_network(text, day_first=True).contacts.time[0] == np.datetime64("2024-03-01")
