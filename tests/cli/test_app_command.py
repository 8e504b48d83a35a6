"""`diffalign app`: whom the server answers, what it takes, and the methods that it offers."""

import tomllib
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

import pytest
from starlette.formparsers import MultiPartParser

import app  # noqa: F401
from diffalign import cli
from diffalign.cli.app import get_allowed_hosts
from diffalign.io.files import MAX_FILE_BYTES
from diffalign.ui.execution import precompilation
from diffalign.ui.state.settings import Settings
from tests.support.browser import TIMEOUT_MS

CONFIG = tomllib.loads((Path(__file__).parents[2] / ".streamlit" / "config.toml").read_text())
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.mark.parametrize(
    ("name", "status"), [("localhost", 101), ("127.0.0.1", 101), ("rebound.example", 403)]
)
def test_on_loopback_a_session_opens_only_under_this_machines_own_names(server, name, status):
    port = urlsplit(server.url).port
    headers = HANDSHAKE | {"Host": f"{name}:{port}", "Origin": f"http://{name}:{port}"}
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/_stcore/stream", headers=headers)
        assert connection.getresponse().status == status


def test_only_a_server_opened_to_a_network_answers_to_any_name():
    assert get_allowed_hosts("0.0.0.0") == get_allowed_hosts("classroom.example") == ["*"]
    for address in ("127.0.0.2", "::1", "localhost"):
        assert set(get_allowed_hosts(address)) == {address, *CONFIG["server"]["allowedHosts"]}


def test_uploads_have_the_readers_limit_and_stay_in_memory():
    assert CONFIG["server"]["maxUploadSize"] * 2**20 == MAX_FILE_BYTES
    assert MultiPartParser.spool_max_size == 0


def test_a_method_that_cannot_be_loaded_is_refused_before_the_server_starts(capsys):
    assert cli.main(["app", "--method", "tests.support.blocking_stubs:absent"]) == 2
    assert "tests.support.blocking_stubs:absent could not be loaded" in capsys.readouterr().err


def test_a_second_process_goes_through_the_kernels_unless_it_has_already(tmp_path, monkeypatch):
    announced, ended = [], Event()

    def announce(job, done):
        announced.append(job)
        ended.set()

    monkeypatch.setattr(precompilation, "_set_status", announce)
    monkeypatch.setattr(precompilation, "get_marker_path", lambda: tmp_path / "receipt")
    with precompilation.precompile_in_background():
        assert ended.wait(TIMEOUT_MS / 1000)
    # It starts with the front page's method, and whoever waits for it is let go when it ends.
    assert (announced[0], announced[-1]) == (Settings.method, None)

    announced.clear()
    (tmp_path / "receipt").touch()
    with precompilation.precompile_in_background():
        pass
    assert announced == []
