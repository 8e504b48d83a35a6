"""Server memory: `python -m benchmarks.dashboard.server_memory [ROUNDS [METHOD]]`.

Ten sessions move Explore's sliders at once, each time to a run that the server has not seen. After
every ten rounds they disconnect, and ten new ones connect. They use Streamlit's protocol with no
browser, which makes hundreds of moves affordable.
"""

import sys
from contextlib import ExitStack
from statistics import median

import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from tests.support.browser import start_dashboard

SESSIONS, ROUNDS_PER_SESSION = 10, 10


class Session:
    def __init__(self, socket: ClientConnection, query: str) -> None:
        self.socket, self.query, self.slider = socket, query, ""

    def request_rerun(self, lam: float) -> None:
        """Move the slider for λ, or load the page if it is not there yet."""
        message = BackMsg(rerun_script={"query_string": self.query})
        if self.slider:
            moved = message.rerun_script.widget_states.widgets.add(id=self.slider)
            moved.double_array_value.data.append(lam)
        self.socket.send(message.SerializeToString())

    def wait_for_page(self) -> None:
        charts = 0
        while not (message := ForwardMsg.FromString(self.socket.recv(decode=False))).HasField(
            "script_finished"
        ):
            element = message.delta.new_element
            charts += element.HasField("bidi_component")
            if element.slider.id.endswith("setting_lam"):
                self.slider = element.slider.id
        if not (charts and self.slider):
            raise RuntimeError("The page came without its charts or its slider.")


def measure_sessions(url: str, queries: list[str], server: psutil.Process) -> list[int]:
    """Return the server's resident memory after each round, in megabytes."""
    address, megabytes = url.replace("http", "ws") + "/_stcore/stream", []
    options = {"max_size": None, "max_queue": None, "ping_interval": None, "proxy": None}
    with ExitStack() as stack:
        sessions = [
            Session(stack.enter_context(connect(address, **options)), query) for query in queries
        ]
        for move in range(ROUNDS_PER_SESSION):
            for session in sessions:
                session.request_rerun(2.0 + move / 10)
            for session in sessions:
                session.wait_for_page()
            megabytes.append(server.memory_info().rss // 2**20)
    return megabytes


def main(rounds: str = "100", method: str = "finite-size") -> None:
    print("| moves so far | median over the last ten rounds | most |\n|--:|--:|--:|")
    with start_dashboard() as server:
        for batch in range(int(rounds) // ROUNDS_PER_SESSION):
            seeds = range(batch * SESSIONS, (batch + 1) * SESSIONS)
            queries = [f"method={method}&seed={seed}" for seed in seeds]
            megabytes = measure_sessions(server.url, queries, psutil.Process(server.pid))
            moves = seeds.stop * ROUNDS_PER_SESSION
            print(f"| {moves:,} | {median(megabytes):.0f} MB | {max(megabytes)} MB |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
