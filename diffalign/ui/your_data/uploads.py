"""The uploaded files of one browser session, and a per-session cache of derived results."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from io import BytesIO

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from diffalign.io.files import MAX_FILE_BYTES
from diffalign.ui.components.messages import escape_markdown

# The label and help text of each kind of file.
UPLOADS = {
    "cascade": (
        "**Cascade** · who infected whom",
        "Pairs, or a line list with an infector column. Its other columns are used too. With a "
        "column for the cascade's id, it can hold many trees over the same people.",
    ),
    "network": (
        "**Network** · who knows whom",
        "An edge list, with or without the time of each contact: CSV, xlsx, Parquet, Matrix "
        "Market, GraphML, GEXF, GML or Pajek, compressed or not.",
    ),
    "people": (
        "**People** · ages, sexes, names",
        "Optional: a row for each id of the network. A graph file may hold these itself.",
    ),
    "known": ("Known matches", "A cascade id and a network id on each row. They guide the rest."),
    "truth": ("True matches", "A cascade id and a network id on each row. They only score."),
}
TABLE_KINDS, MATCH_KINDS = ("cascade", "network", "people"), ("known", "truth")
_CACHE_KEY = "session_cache"
# At their default size, three uploaders push the other controls off a 720-pixel screen.
_COMPACT_UPLOADER_CSS = """<style>
[data-testid="stFileUploaderDropzone"] { padding: 0.4rem; min-height: 0; }
[data-testid="stFileUploaderDropzoneInstructions"] { display: none; }
</style>"""


@dataclass(frozen=True)
class File:
    """An in-memory file. `identity` changes whenever `data` may have changed."""

    name: str
    identity: Hashable
    data: bytes = field(compare=False, repr=False)

    def open(self) -> BytesIO:
        """Return a new stream over `data`, with the file's `name`."""
        stream = BytesIO(self.data)
        stream.name = self.name
        return stream


def cache_in_session[Result](slot: str, key: Hashable, compute: Callable[[], Result]) -> Result:
    """Return `compute()`, cached in `slot` until `key` changes. None is not cached.

    The cache is in the session's state, because Streamlit's caches are shared by all sessions.
    """
    cache = st.session_state.setdefault(_CACHE_KEY, {})
    if slot not in cache or cache[slot][0] != key or cache[slot][1] is None:
        cache.pop(slot, None)
        cache[slot] = key, compute()
    result: Result = cache[slot][1]
    return result


def show_uploaders() -> tuple[dict[str, File], dict[str, DeltaGenerator]]:
    """Show the uploaders. Return the files, and a placeholder under each uploader, both by kind."""
    files: dict[str, File] = st.session_state.setdefault("uploads", {})
    st.html(_COMPACT_UPLOADER_CSS)
    placeholders = {kind: _show_uploader(kind, files) for kind in TABLE_KINDS}
    with st.expander("Known or true matches"):
        placeholders |= {kind: _show_uploader(kind, files) for kind in MATCH_KINDS}
    return dict(files), placeholders


def _show_uploader(kind: str, files: dict[str, File]) -> DeltaGenerator:
    key, (label, help_text) = f"upload_{kind}", UPLOADS[kind]

    def store_upload() -> None:
        files.pop(kind, None)
        # Results derived from a file must not outlive it.
        st.session_state.pop(_CACHE_KEY, None)
        if upload := st.session_state.get(key):
            files[kind] = File(upload.name, upload.file_id, upload.getvalue())

    displayed_file = st.file_uploader(
        label, key=key, help=help_text, on_change=store_upload,
        max_upload_size=MAX_FILE_BYTES // 2**20,
    )  # fmt: skip
    # Streamlit clears an uploader when the user leaves the page, but `files` keeps its file.
    if displayed_file is None and kind in files:
        st.button(
            f"Remove {escape_markdown(files[kind].name)}", f"remove_{kind}", on_click=store_upload,
            icon=":material/close:", type="tertiary",
        )  # fmt: skip
    return st.empty()
