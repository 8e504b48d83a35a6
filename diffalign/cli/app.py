"""`diffalign app`: open the dashboard."""

import argparse
import gc
import socket
from ipaddress import ip_address
from pathlib import Path

lazy from streamlit.web.cli import main as streamlit

from diffalign.aligners.methods import load_method
from diffalign.cli.common import EXIT_SUCCESS
from diffalign.ui.execution.precompilation import precompile_in_background
from diffalign.ui.method_registry import register_methods
from diffalign.validation import check_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="the port (default: the first free from 8501)")
    parser.add_argument(
        "--address",
        default="127.0.0.1",
        help="where to listen. The default is this machine only; 0.0.0.0 opens the dashboard, "
        "with no password, to everyone on your network",
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument(
        "--method",
        action="extend",
        nargs="+",
        default=[],
        metavar="MODULE:FUNCTION",
        help="aligners of your own, as module:function or file.py:function, to offer beside the "
        "built-in ones",
    )


def run(arguments: argparse.Namespace) -> int:
    register_methods(map(load_method, arguments.method))
    flags = [f"--server.address={arguments.address}"]
    flags += [f"--server.allowedHosts={host}" for host in get_allowed_hosts(arguments.address)]
    if arguments.port is not None:
        flags.append(f"--server.port={check_count('--port', arguments.port, 1, 65535)}")
    if arguments.no_browser:
        flags.append("--server.headless=true")
    if arguments.address in ("0.0.0.0", "::"):
        # Without a server address, Streamlit would ask a public service for this machine's address.
        flags.append(f"--browser.serverAddress={socket.gethostname()}")
    gc.disable()  # Saves a quarter of the import time. app.py enables it again.
    command = ["run", str(_find_entry_script()), *flags]
    # Invoke through a context, so that Ctrl-C reaches `main` as it does in the other commands.
    with precompile_in_background(), streamlit.make_context("streamlit", command) as context:
        streamlit.invoke(context)
    return EXIT_SUCCESS


def get_allowed_hosts(address: str) -> list[str]:
    """Return the accepted Host headers for a server that listens at `address`.

    On loopback, any other name indicates DNS rebinding. On a network, the machine's names are
    unknown, so all are accepted.
    """
    try:
        loopback = ip_address(address).is_loopback
    except ValueError:
        loopback = address.lower() == "localhost"
    return [address, "localhost", "127.0.0.1", "::1"] if loopback else ["*"]


def _find_entry_script() -> Path:
    """Return app.py, which is inside the package in a wheel and beside it in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "dashboard" / "app.py"
    return installed if installed.exists() else package.parent / "app.py"
