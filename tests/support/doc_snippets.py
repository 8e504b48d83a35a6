"""Run the Python in the README and the docs: `python -m pytest tests/support/doc_snippets.py`.

A page's blocks run in order, in one namespace, in a directory with only an invented outbreak's
files. A block that needs more follows a line `<!-- not run: why -->`, and is only compiled.
"""

import gzip
import re
from pathlib import Path

import pandas as pd
import pytest

from diffalign.io.writers.exports import build_data_files
from diffalign.model.town import invented_outbreak

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(<!-- not run: .+ -->\n+)?^```python\n((?s:.*?))^```", re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.fixture(scope="module")
def outbreak_files():
    outbreak = invented_outbreak(people=400, cases=60)
    files = build_data_files(outbreak.cascade, outbreak.network, outbreak.truth)
    return files | {
        "cases.csv": files["cascade.csv"],
        "contacts.csv": files["network.csv"],
        "contacts.txt.gz": gzip.compress(files["network.csv"]),
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_python_runs(page, outbreak_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("plotly.io.show", lambda *_, **__: None)
    for name, contents in outbreak_files.items():
        Path(name).write_bytes(contents)
    pd.read_csv("cases.csv").to_excel("cases.xlsx", index=False)

    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Padded, so that a traceback gives the page's own line.
        code = compile("\n" * text.count("\n", 0, block.start(2)) + block[2], page, "exec")
        if not block[1]:
            assert "://" not in block[2], "A block that names an address must be marked not run."
            exec(code, namespace)
