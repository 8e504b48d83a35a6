"""The notebooks run in a real kernel, and their saved outputs support their stated findings."""

import re
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest

from scripts.refresh_notebooks import FIGURE, execute_notebook, get_widget_outputs

ROOT = Path(__file__).parents[1]
INTERVAL = re.compile(r"([\d.]+)% \(([\d.]+)% to ([\d.]+)%\)")


@pytest.fixture(autouse=True)
def use_checkout(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def read_notebook(name):
    return nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)


def get_outputs(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def get_output_text(cells):
    outputs = get_outputs(cells)
    return "\n".join(out.get("text") or out["data"].get("text/plain", "") for out in outputs)


def count_outputs(kind, document):
    return sum(kind in output.get("data", {}) for output in get_outputs(document.cells))


def read_saved_finding(number):
    """The (value, low, high) of each row's correct share, and of its wrong share."""
    cells = read_notebook("paper").cells
    starts = [index for index, cell in enumerate(cells) if cell.source.startswith("## ")]
    begin, end = next(
        span for span in pairwise(starts) if f"Finding {number}:" in cells[span[0]].source
    )
    rates = [
        tuple(map(float, rate)) for rate in INTERVAL.findall(get_output_text(cells[begin:end]))
    ]
    assert len(rates) >= 4
    return rates[::2], rates[1::2]


def is_increasing(rates):
    return all(before[2] < after[1] for before, after in pairwise(rates))


@pytest.mark.parametrize(("name", "pictures"), [("tour", 6), ("paper", 13)])
def test_saved_notebooks_are_small_and_static(name, pictures):
    document = read_notebook(name)
    counts = [cell.execution_count for cell in document.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert count_outputs("image/png", document) >= pictures
    kinds = {kind for output in get_outputs(document.cells) for kind in output.get("data", {})}
    assert kinds <= {"image/png", "text/plain", "text/html"}
    assert len(nbformat.writes(document)) < 600_000


def test_saved_intervals_support_findings():
    _, wrong = read_saved_finding(1)
    assert all(low > 90 for _, low, _ in wrong)
    for number in (3, 4, 6):
        correct, wrong = read_saved_finding(number)
        assert is_increasing(correct)
        assert all(value < 5 for value, _, _ in wrong)
    (first, upward, both), _ = read_saved_finding(4)
    assert both[1] > 2 * upward[2] > first[2]
    (shape_alone, *_, most_classes), _ = read_saved_finding(6)
    assert shape_alone[2] < 5
    assert most_classes[1] > 50


@pytest.mark.slow
def test_tour_runs_and_sliders_redraw():
    document = read_notebook("tour")
    document.cells.append(nbformat.v4.new_code_cell("sliders['n'].value = 300"))
    execute_notebook(document)
    assert count_outputs(FIGURE, document) >= 4
    assert "Alignment(posterior" in get_output_text(document.cells)
    # A widget shows an error in its own output and does not raise it, so read that output.
    tree, rates, summary = get_widget_outputs(document)
    attempted = int(re.search(r"of (\d+) attempted", summary["text"])[1])
    marks = [trace.get("hovertext", []) for trace in tree["data"][FIGURE]["data"]]
    assert sum(map(len, marks)) == attempted <= 300
    assert FIGURE in rates["data"]


@pytest.mark.slow
def test_paper_notebook_reproduces_paper():
    document = read_notebook("paper")
    (setup,) = [cell for cell in document.cells if "\nTRIALS = " in cell.source]
    setup.source += "\nTRIALS, N = 1, 200"
    execute_notebook(document)
    assert count_outputs(FIGURE, document) >= 13
    assert "Fig. 3: [0.1531 0.2465 0.292 " in get_output_text(document.cells)
    assert "0.001: 0.41255" in get_output_text(document.cells)
