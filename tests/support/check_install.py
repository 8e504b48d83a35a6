"""Check an installed `diffalign`: `python -m tests.support.check_install COMMAND_PATH`."""

import json
import subprocess
import sys
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from diffalign.ui.state.settings import Settings
from tests.support.browser import (
    SHORT_SESSION_FLAGS,
    launch_chromium,
    locate_by_key,
    open_session,
    start_dashboard,
    wait_until_idle,
)


def main(command):
    with TemporaryDirectory() as empty_directory:
        arguments = [
            command,
            "simulate",
            "--method",
            "finite-size",
            "--json",
            f"--seed={Settings.seed}",
        ]
        score = json.loads(subprocess.check_output(arguments, cwd=empty_directory))
        assert score["correct"] > score["wrong"], score

        with (
            start_dashboard([command], cwd=empty_directory) as server,
            launch_chromium(SHORT_SESSION_FLAGS) as browser,
        ):
            page = open_session(browser)
            page.goto(f"{server.url}/?trials=1")
            wait_until_idle(page)
            expect(locate_by_key(page, "tree")).to_contain_text(f"correct ({score['correct']:,})")
            # The shipped configuration hides this button, and also turns off usage statistics.
            assert page.get_by_test_id("stAppDeployButton").count() == 0
    print(f"{command}: the trial and the dashboard agree on {score['correct']} correct matches.")


if __name__ == "__main__":
    main(sys.argv[1])
