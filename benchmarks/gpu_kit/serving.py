"""A server for a step to measure."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import RunningServer, local_server
from aratlive.study.bench.measure import Report, server_options

from .options import Options
from .results import Part, require


@contextmanager
def serving(backend: str, processes: int, options: Options, part: Part) -> Iterator[RunningServer]:
    """Records how it started, and its warnings, which say whenever the CPU took over some of the work."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as data_dir:
        given = [
            "--processes",
            str(processes),
            "--listen",
            f"127.0.0.1:{options.port}",
            "--data-dir",
            data_dir,
        ]
        started_s = time.perf_counter()
        try:
            with local_server(*server_options(backend), *given) as server:
                part.record(server_start_s=round(time.perf_counter() - started_s, 1), processes=processes)
                with Client(server.access) as client:
                    check = client.describe().backend_check
                part.record(half_precision=check.half_precision, probe_gap_px=round(check.disagreement_px, 2))
                yield server
        finally:
            lines = [line for log in Path(data_dir).glob("*.log") for line in log.read_text().splitlines()]
            part.record(server_warnings=[line for line in lines if " WARNING " in line or " ERROR " in line])


def require_complete(load: Report) -> None:
    require(not load["errors"], f"Some trials failed: {load['errors']}")
    require(not load["unanswered_frame_sets"], "Some frame sets were not answered.")
