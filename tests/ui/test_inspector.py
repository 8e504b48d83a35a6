"""The inspector on an outbreak along timestamped contacts."""

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import diffalign
from diffalign.model.town import invented_outbreak
from diffalign.ui.components.messages import escape_markdown
from tests.support.browser import TIMEOUT_MS, get_figures


def show_inspector(result, u):
    from diffalign.ui.components.inspector import inspect_vertex

    inspect_vertex(result, u)


@pytest.mark.slow
def test_timing_evidence_and_the_transmitting_contact_are_displayed():
    outbreak = invented_outbreak(people=300, cases=40, timestamps=True, rng=0)
    result = diffalign.align(outbreak.cascade, outbreak.network)
    accepted = np.flatnonzero(result.match >= 0).tolist()
    u = next(u for u in accepted if result.explain(u).contact)
    page = AppTest.from_function(
        show_inspector, args=(result, u), default_timeout=TIMEOUT_MS / 1000
    ).run()
    assert not page.exception
    (bars,) = get_figures(page)["bits"]["data"]
    assert dict(zip(bars["y"], bars["x"], strict=True)) == pytest.approx(result.evidence_at(u))
    assert {"shape", "timing"} <= set(bars["y"])
    contact, captions = result.explain(u).contact, " ".join(item.value for item in page.caption)
    assert f"If {escape_markdown(contact.infector)}" in captions
    assert escape_markdown(str(contact.time).replace("T", " ")) in captions
