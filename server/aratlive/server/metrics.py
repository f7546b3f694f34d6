"""Prometheus metrics. Labels come from fixed lists, so no patient's data can reach them."""

from collections.abc import Iterator

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from aratlive.models.runtime.processor import family_usage

_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)

CALLS = Counter("aratlive_calls", "Calls that ended, by method and status", ["method", "status"])
TRIALS = Gauge("aratlive_trials_in_progress", "Streams being scored")
FRAME_SET_SECONDS = Histogram(
    "aratlive_frame_set_seconds", "From reading a frame set to acknowledging it", buckets=_BUCKETS_S
)
STORE_SECONDS = Histogram("aratlive_store_seconds", "Time to make a result durable", buckets=_BUCKETS_S)


class WholeServer(Collector):
    """The CPU time and memory of all the server's processes, which any of them reports."""

    def __init__(self, first_pid: int) -> None:
        self._first_pid = first_pid

    def collect(self) -> Iterator[Metric]:
        cpu_s, memory_bytes = family_usage(self._first_pid)
        yield CounterMetricFamily("aratlive_server_cpu_seconds", "Of all the server's processes", cpu_s)
        yield GaugeMetricFamily("aratlive_server_memory_bytes", "Resident, in all of them", memory_bytes)
