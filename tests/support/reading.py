"""Call the readers on content held in memory."""

import io

import openpyxl
from hypothesis import HealthCheck, Phase, settings

from diffalign import read_cascade, read_network

# No shrinking: it would take minutes, and the examples are small enough to read.
SEEDED = settings(
    derandomize=True,
    deadline=None,
    database=None,
    phases=(Phase.explicit, Phase.generate),
    suppress_health_check=[HealthCheck.too_slow],
)


def open_content(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def parse_network(content, **options):
    return read_network(open_content(content), **options)


def parse_cascade(content, **options):
    return read_cascade(open_content(content), **options)


def get_edge_set(network):
    return {(network.labels[a], network.labels[b]) for a, b in network.edges()}


def get_link_set(cascade):
    return set(cascade.to_networkx().edges)


def build_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()
