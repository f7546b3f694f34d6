"""How much CPU time and memory a server uses while it is loaded."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException

import psutil
from prometheus_client.parser import text_string_to_metric_families

from aratlive.models.errors import InputError

_PERIOD_S, _TIMEOUT_S, _MOST_BYTES = 0.5, 5.0, 2**20

Meter = Callable[[], tuple[float, int]]  # gives the CPU time so far in seconds, and the memory in bytes


@dataclass
class Usage:
    cpu_s: float
    memory_before_bytes: int
    peak_memory_bytes: int


def read_metrics(address: str) -> tuple[float, int]:
    """From what `serve --metrics HOST:PORT` serves."""
    try:
        with closing(HTTPConnection(address, timeout=_TIMEOUT_S)) as connection:
            connection.request("GET", "/metrics")
            families = text_string_to_metric_families(connection.getresponse().read(_MOST_BYTES).decode())
        values = {sample.name: sample.value for family in families for sample in family.samples}
        return values["aratlive_server_cpu_seconds_total"], int(values["aratlive_server_memory_bytes"])
    except (OSError, HTTPException) as error:
        raise InputError(f"Cannot read the metrics at {address}: {error}. Give HOST:PORT.") from error
    except (KeyError, ValueError) as error:
        raise InputError(f"{address} does not serve an aratlive server's CPU time and memory.") from error


def stolen_s() -> float:
    """How long a virtual machine's host has kept each of this machine's cores from it. Only Linux says."""
    return float(getattr(psutil.cpu_times(), "steal", 0.0)) / (psutil.cpu_count() or 1)


@contextmanager
def watching(meter: Meter) -> Iterator[Usage]:
    """What it gives is complete once the block has ended."""
    cpu_before_s, memory_bytes = meter()
    usage, done = Usage(0.0, memory_bytes, memory_bytes), threading.Event()

    def watch_memory() -> None:
        while not done.wait(_PERIOD_S):
            with suppress(InputError):  # a busy server may miss a reading
                usage.peak_memory_bytes = max(usage.peak_memory_bytes, meter()[1])

    threading.Thread(target=watch_memory, daemon=True).start()
    try:
        yield usage
    finally:
        done.set()
    usage.cpu_s = meter()[0] - cpu_before_s
