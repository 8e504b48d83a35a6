"""Explore's preset settings, each with a caption."""

from dataclasses import asdict, dataclass, replace

import streamlit as st

from diffalign.aligners.methods import POSTERIOR, PUBLISHED
from diffalign.theory import FIGURE_3
from diffalign.ui.state.settings import Settings
from diffalign.ui.state.store import change_settings
from diffalign.ui.widgets import show_controlled_widget


@dataclass(frozen=True)
class Preset:
    settings: Settings
    notice: str


_DEFAULT = Settings()
_FIGURE_3 = Settings(n=1000, lam=FIGURE_3["lam"], s=FIGURE_3["s"], q=FIGURE_3["q"], d_max=5)
PRESETS = {
    "It works": Preset(
        _DEFAULT,
        "Matches cluster where the tree is bushy. Click a vertex to see its evidence, then lower "
        "**s** and watch them fade.",
    ),
    "The paper's own settings": Preset(
        replace(_DEFAULT, method=PUBLISHED.name, **_DEFAULT.paper_depths),
        "The same cascade under Algorithm 1 as printed, with the paper's l, d_max and threshold. "
        "The theorem is about n going to infinity, and 2,000 is far from it.",
    ),
    "Fig. 3": Preset(
        _FIGURE_3,
        "The paper plots p_d here, and λsq and qs² meet its conditions. Yet at this size the test "
        "has no power, and nothing nears the bound.",
    ),
    "Fig. 3 with 16 classes": Preset(
        replace(_FIGURE_3, classes=16, method=POSTERIOR.name),
        "Fig. 3's unsolved cascade again, but each person has one of 16 labels, such as an age "
        "band, that both sides record. Lower **Classes** to 8, and then to 4.",
    ),
    "Below Otter's threshold": Preset(
        Settings(lam=4.0, s=0.6, q=0.8, d_max=5),
        "With qs² under 0.338 the cascade still spreads, but no depth of test can tell a true "
        "pair of subtrees from a chance pair.",
    ),
    "Dies out": Preset(
        Settings(lam=1.5, q=0.6, seed=4, skip=False),
        "With λq under 1 every cascade stops early, and a small tree fits almost anywhere in the "
        "network. The bound is zero.",
    ),
}


def show_preset_picker(settings: Settings) -> Preset | None:
    """Show the presets, and return the one that equals `settings` apart from the seed."""
    active = next(
        (
            name
            for name, preset in PRESETS.items()
            if replace(preset.settings, seed=settings.seed) == settings
        ),
        None,
    )

    def apply_preset(name: str | None) -> None:
        if name:
            change_settings(**asdict(PRESETS[name].settings))

    show_controlled_widget(
        st.pills, "preset", active, apply_preset, "Presets", options=list(PRESETS),
        label_visibility="collapsed", wrap=True,
    )  # fmt: skip
    return PRESETS[active] if active else None
