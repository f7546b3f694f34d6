"""One room's latency with and without a console open on the same cores, in alternation.

python -m benchmarks.console_latency

Chromium shows the page that waits for the next item, with three cameras' views and skeletons.
"""

import json
import statistics
import tempfile
from pathlib import Path

from aratlive.edge_client.access import Access
from aratlive.edge_client.demo import DEMO_ITEM, DEMO_SIDE, DEMO_TRIAL
from aratlive.edge_client.local_server import RunningServer
from aratlive.study.bench.measure import LATENCIES, measure
from aratlive.study.bench.room import load_room
from tests.browser import Console, browser_page
from tests.deployment import Server

ROUNDS, RUNS = 4, 3


def main() -> None:
    room, reports = load_room(DEMO_TRIAL, DEMO_ITEM, DEMO_SIDE, enlarge=True), {"without": [], "with": []}
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        running = RunningServer(Access(address=server.address), server.process.pid)
        for _ in range(ROUNDS):
            reports["without"].append(measure(running, room, 1, RUNS))
            with Console("--demo", "--server", server.address) as console, browser_page() as page:
                page.goto(console.url)
                page.get_by_label("Your name").fill("Ann")
                page.get_by_label("Patient's code").fill("P-01")
                page.keyboard.press("Enter")
                page.get_by_text("✓ Ready").wait_for()
                reports["with"].append(measure(running, room, 1, RUNS))
    medians = {
        condition: {
            f"{name}_{quantile}_ms": round(
                statistics.median(r["latency_ms"][name][quantile] for r in rounds), 1
            )
            for name in LATENCIES
            for quantile in ("p50", "p99")
        }
        for condition, rounds in reports.items()
    }
    print(json.dumps(medians, indent=1))


if __name__ == "__main__":
    main()
