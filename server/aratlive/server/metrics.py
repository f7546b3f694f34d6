"""Prometheus metrics. Labels come from fixed lists, so no patient's data can reach them."""

from prometheus_client import Counter, Gauge, Histogram

_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)

CALLS = Counter("aratlive_calls", "Calls that ended, by method and status", ["method", "status"])
TRIALS = Gauge("aratlive_trials_in_progress", "Streams being scored")
FRAME_SET_SECONDS = Histogram(
    "aratlive_frame_set_seconds", "From reading a frame set to acknowledging it", buckets=_BUCKETS_S
)
STORE_SECONDS = Histogram("aratlive_store_seconds", "Time to make a result durable", buckets=_BUCKETS_S)
