"""Time the dashboard in Chromium: `python -m benchmarks.dashboard.latency [PART ...]`.

The parts are pages, sliders, scrubs, sessions and compile, which run by default, and million, which
takes minutes. It needs the dev extra, which `scripts/test` installs.
`server_memory.py` follows the server's memory over many more moves than `sessions` makes.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from playwright.sync_api import Browser, Page

from app import PAGES
from diffalign.aligners.methods import FINITE_SIZE, POSTERIOR
from diffalign.ui.state.settings import Settings
from tests.support.browser import (
    RUN_COUNT_JS,
    get_marks,
    launch_chromium,
    locate_by_key,
    locate_legend,
    locate_slider,
    open_session,
    start_dashboard,
    wait_until_idle,
)
from tests.support.explore_runs import compute_expected_legend

type Rows = Iterator[tuple[str, str]]
SESSIONS, ROUNDS = 10, 5
# The slider to drag, and by how many pixels, on the pages where λ cannot be moved.
MOVES = {"how_it_works": ("l", -20), "experiments": ("s", -5), "your_data": ("error_rate", 10)}

# Timed inside the page, since each Playwright call takes tens of milliseconds.
TIMER_JS = f"""() => {{
    const before = {RUN_COUNT_JS};
    const finished = () => {RUN_COUNT_JS} > before
        && document.querySelector('[data-test-script-state="notRunning"]')
        && !document.querySelector('[data-stale="true"], .chart[aria-busy="true"]');
    window.painted = new Promise(done => addEventListener("pointerup", ({{ timeStamp }}) => {{
        const stop = () => done((performance.now() - timeStamp) / 1000);
        const check = () => finished() ? setTimeout(stop) : requestAnimationFrame(check);
        requestAnimationFrame(check);
    }}, {{ once: true, capture: true }}));
}}"""
# Steps the player once in each animation frame, which is the rate at which a drag is followed.
FRAME_RATE_JS = """async slider => {
    const start = await new Promise(requestAnimationFrame), count = 4 * (Number(slider.max) + 1);
    let end = start;
    for (let step = 0; step < count; step++) {
        slider.value = step % (Number(slider.max) + 1);
        slider.dispatchEvent(new Event("input"));
        end = await new Promise(requestAnimationFrame);
    }
    return 1000 * count / (end - start);
}"""
PAUSE_MS = 1500  # The time for which a user looks at a result before the next step.


def time_action(page: Page, action: Callable[[], object]) -> float:
    """Return the seconds from a click's release until its whole rerun has been painted."""
    page.evaluate(TIMER_JS)
    action()
    seconds: float = page.evaluate("painted")
    wait_until_idle(page)
    return seconds


def time_page_load(page: Page, address: str) -> tuple[float, float]:
    """Return the seconds to the sliders and the first chart, and to the whole page."""
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_function("document.querySelector('.cartesianlayer, .st-key-bound img')")
    page.wait_for_function("document.querySelector('[data-testid=stSliderThumbValue]')")
    first = time.perf_counter() - start
    wait_until_idle(page)
    return first, time.perf_counter() - start


def wait_for_pool(page: Page) -> None:
    page.wait_for_function("!document.querySelector('[role=progressbar]')")


def time_slider_release(page: Page, setting: str, pixels: float) -> float:
    """Drag a slider, and time its release."""
    handle = locate_slider(page, setting).locator("../..")
    handle.scroll_into_view_if_needed()
    box: Any = handle.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + pixels, y, steps=2)
    return time_action(page, page.mouse.up)


def time_slider_step(page: Page, setting: str) -> float:
    """Pause, then drag a slider by about one step, and time its release."""
    page.wait_for_timeout(PAUSE_MS)
    return time_slider_release(page, setting, 2.4)


def format_timings(seconds: list[float]) -> str:
    return f"{median(seconds):.2f} s (worst {max(seconds):.2f} s of {len(seconds)})"


def measure_sliders(browser: Browser, server: Any) -> Rows:
    """Move each slider around the defaults, without revisiting a setting."""
    page = open_session(browser, animated=True)
    moves = {"n": -7, "lam": 5, "s": -3, "q": 5, "l": 20, "d_max": -8}
    for method in (FINITE_SIZE, POSTERIOR):
        time_page_load(page, f"{server.url}/?method={method}")
        seconds = [
            time_slider_release(page, setting, scale * moves[setting])
            for scale in (1, 1, -1.5, -1.5)
            for setting in filter(method.uses, moves)
        ]
        yield f"Explore, {method}: slider release to repaint", format_timings(seconds)
        time_page_load(page, f"{server.url}/?method={method}&seed=1")
        seconds = [time_slider_step(page, "lam") for _ in range(8)]
        yield f"Explore, {method}: the same for one step, after a pause", format_timings(seconds)
        points = [point for _, point in get_marks(page, "tree")[0][:5]]
        seconds = [time_action(page, partial(page.mouse.click, *point)) for point in points]
        yield f"Explore, {method}: click on a vertex to its evidence", format_timings(seconds)
    page.context.close()


def measure_scrubs(browser: Browser, server: Any) -> Rows:
    page = open_session(browser, animated=True)
    time_page_load(page, f"{server.url}/?trials=1")
    for symbol in ("n", "λ", "s", "q", "l", "d_max"):
        ready = time_action(
            page, locate_by_key(page, "scrub").get_by_text(symbol, exact=True).click
        )
        rate = page.locator(".frame-player input").evaluate(FRAME_RATE_JS)
        yield f"Scrub {symbol}: ready, and frames a second", f"{ready:.2f} s, {rate:.0f}"
    time_page_load(page, f"{server.url}/?seed=1")
    start = time.perf_counter()
    wait_for_pool(page)
    yield "From the tree to a pool of 40 trials", f"{time.perf_counter() - start:.1f} s"
    page.context.close()


def measure_pages(browser: Browser, server: Any) -> Rows:
    page = open_session(browser, animated=True)
    for script, title, *_ in PAGES:
        if script == "puzzle":  # It has no chart and no slider.
            continue
        address = f"{server.url}/{script.removeprefix('explore')}"
        time_page_load(page, address)
        first, total = time_page_load(page, address)
        control = time_slider_release(page, *MOVES.get(script, ("lam", 5)))
        seconds = f"{first:.2f}, {total:.2f}, {control:.2f} s"
        yield f"{title}, warm: first chart, whole page, a slider", seconds
    page.context.close()


def measure_sessions(browser: Browser, server: Any) -> Rows:
    tabs = [open_session(browser, animated=True) for _ in range(SESSIONS)]
    for seed, tab in enumerate(tabs):
        tab.goto(f"{server.url}/?seed={seed}")
    for tab in tabs:
        wait_until_idle(tab)
    megabytes, match_count = [], 0
    for moves in range(1, ROUNDS + 1):
        runs = [tab.evaluate(RUN_COUNT_JS) for tab in tabs]
        for tab in tabs:
            locate_slider(tab, "lam").press("ArrowRight")
        for seed, tab in enumerate(tabs):
            wait_until_idle(tab, runs[seed] + 1)
            expected = replace(Settings(seed=seed), lam=round(Settings.lam + moves / 10, 1))
            match_count += locate_legend(tab).all_text_contents() == compute_expected_legend(
                expected
            )
        megabytes.append(psutil.Process(server.pid).memory_info().rss // 2**20)
    for tab in tabs:
        tab.context.close()
    yield (
        f"{SESSIONS} sessions at once: results equal to the library's",
        f"{match_count} of {SESSIONS * ROUNDS}",
    )
    yield "The server's memory after each round", ", ".join(map(str, megabytes)) + " MB"


def measure_first_compile(browser: Browser, _: Any) -> Rows:
    """From when the server listens, in a browser that has cached nothing."""
    with TemporaryDirectory() as cache:
        for state, env in {"a restart": {}, "a new machine": {"NUMBA_CACHE_DIR": cache}}.items():
            page = open_session(browser, animated=True)
            with start_dashboard(env=os.environ | env) as server:
                first, total = time_page_load(page, server.url)
                yield f"On {state}: sliders and p_d, then the tree", f"{first:.1f}, {total:.1f} s"
            page.context.close()


def measure_million_vertices(browser: Browser, server: Any) -> Rows:
    page = open_session(browser, animated=True)
    page.set_default_timeout(1_800_000)
    for method in ("finite-size", "posterior"):
        _, seconds = time_page_load(page, f"{server.url}/?n=1000000&method={method}")
        yield f"n = 1,000,000, {method}: to the result or its expected time", f"{seconds:.1f} s"
        if (start := page.get_by_text("Start", exact=True)).count():
            forecast = page.get_by_text("will take about").locator("strong").inner_text()
            yield (
                f"Aligning, expected to take {forecast}",
                f"{time_action(page, start.click):.0f} s",
            )
        redraw = time_action(page, page.get_by_text("Inspect a vertex").click)
        yield "Opening the inspector", f"{redraw:.2f} s"
        redraw = time_action(page, page.get_by_role("button", name="Next correct").click)
        yield "Redrawing the folded tree and the evidence", f"{redraw:.2f} s"
    page.context.close()


PARTS = {
    "pages": measure_pages,
    "sliders": measure_sliders,
    "scrubs": measure_scrubs,
    "sessions": measure_sessions,
    "compile": measure_first_compile,
    "million": measure_million_vertices,
}


def main() -> None:
    print("| what | measured |\n|---|--:|")
    with start_dashboard() as server, launch_chromium() as browser:
        for part in sys.argv[1:] or list(PARTS)[:-1]:
            for label, measured in PARTS[part](browser, server):
                print(f"| {label} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
