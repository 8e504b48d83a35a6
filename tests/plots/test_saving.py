"""Saved figures are real vector files, and carry their parameters where they can be read."""

import subprocess
import sys

import pytest
from pypdf import PdfReader

import diffalign
from diffalign.cli import main
from diffalign.cli.figure import FIGURES
from diffalign.plots import saving
from diffalign.plots.saving import add_caption, get_result_parameters
from diffalign.plots.theory import sequence_figure
from diffalign.plots.tree import tree_figure

MODEL = {"lam": 2.5, "s": 0.98, "q": 0.9}
BOXES = """() => [...document.querySelectorAll('text')].map(text => {
    const {top, bottom, right} = text.getBoundingClientRect();
    return {text: text.textContent, top, bottom, right};
})"""


@pytest.fixture(scope="module")
def result():
    run = diffalign.simulate(200, **MODEL, rng=0, min_size=30)
    return diffalign.align(run.cascade, run.network, **MODEL, method="finite-size", l=5)


@pytest.mark.parametrize("margins", ["fixed", "automatic"])
def test_long_caption_is_unclipped_below_the_plot(browser, result, tmp_path, margins):
    figure = tree_figure(result) if margins == "fixed" else sequence_figure(**MODEL, eps=0.1)
    path, note = tmp_path / "figure.svg", "<b>$5 & $6</b>"
    diffalign.save_figure(figure, path, width=400, **get_result_parameters(result), note=note)
    page = browser.new_page()
    page.goto(path.as_uri())
    boxes, height = page.evaluate(BOXES), page.locator("svg").first.bounding_box()["height"]
    page.close()
    (caption,) = [box for box in boxes if "diffalign" in box["text"]]
    tokens = "".join(caption["text"].split())
    for expected in ("n = 200", "λ = 2.5", "s = 0.98", "finite-size", "l = 5", note):
        assert expected.replace(" ", "") in tokens
    assert max(box["bottom"] for box in boxes if box is not caption) <= caption["top"]
    assert caption["bottom"] <= height
    assert caption["right"] <= 400


def test_a_pdf_is_one_page_of_vectors_with_the_figures_own_parameters(browser, tmp_path):
    figure = sequence_figure(**MODEL, eps=0.1).update_layout(meta=MODEL)
    diffalign.save_figure(figure, tmp_path / "figure.PDF", seed=12345)
    (page,) = PdfReader(tmp_path / "figure.PDF").pages
    text = "".join(page.extract_text().split())
    assert "λ=2.5·s=0.98·q=0.9" in text
    assert "seed=12345" in text
    assert not page.images


def test_add_caption_does_not_mutate_the_figure_and_keeps_its_title():
    figure = sequence_figure(**MODEL, eps=0.1).update_layout(title="Mine")
    before = figure.to_json()
    assert "Mine" in [note.text for note in add_caption(figure, MODEL).layout.annotations]
    assert figure.to_json() == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.eps", "must end in"), ("a.svg", "extra")],
)
def test_what_cannot_be_saved_is_named(tmp_path, monkeypatch, name, cause):
    for module in ("kaleido", "kaleido.errors"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(diffalign.InputError, match=cause):
        diffalign.save_figure(sequence_figure(**MODEL, eps=0.1), tmp_path / name)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", FIGURES)
def test_the_command_draws_each_figure_with_the_values_given(name, tmp_path, monkeypatch):
    # Starting a browser for each figure would be slow, and the tests above cover that step.
    monkeypatch.setattr(saving, "render_image", lambda figure, _: figure.layout.title.text.encode())
    small = {"n": 150, "s": 0.93, "l": 3, "trials": 2, "climb": 1, "classes": 4, "seed": 7}
    options = {option: value for option, value in small.items() if option in FIGURES[name][1]}
    tokens = [word for option, value in options.items() for word in (f"--{option}", str(value))]
    assert main(["figure", name, "-o", str(tmp_path / "a.svg"), *tokens]) == 0
    caption = "".join((tmp_path / "a.svg").read_text().replace("<br>", "").split())
    if name in ("log-ratios", "roc", "power", "algorithm-2"):
        del options["n"]  # It only sets the threshold, which is stated.
        assert "logthreshold=" in caption
    assert "λ=2.5" in caption
    assert [each for each in options.items() if "{}={}·".format(*each) not in caption] == []


def test_the_command_keeps_a_file_that_exists(tmp_path, capsys):
    (tmp_path / "a.svg").write_text("mine")
    assert main(["figure", "sequence", "-o", str(tmp_path / "a.svg")]) == 2
    assert "--force" in capsys.readouterr().err
    assert (tmp_path / "a.svg").read_text() == "mine"


@pytest.mark.slow
def test_kaleido_does_not_parse_the_command_line():
    script = (
        "import sys; from diffalign.plots.saving import check_figure_path; "
        "print(check_figure_path('a.svg'), *sys.argv[1:])"
    )
    output = subprocess.check_output([sys.executable, "-c", script, "--l", "3"], text=True)
    assert output.split() == ["svg", "--l", "3"]
