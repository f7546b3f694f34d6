"""The benchmark's report. No test here depends on how fast the machine is."""

import json
from datetime import datetime

import numpy as np
import pytest
from click.testing import CliRunner

from aratlive.models.errors import InputError
from aratlive.models.geometry.camera import Camera
from aratlive.study.bench import commands, measure
from aratlive.study.bench.measure import find_most_rooms, percentiles_ms
from aratlive.study.bench.plot import write_plot
from aratlive.study.bench.room import Room
from aratlive.study.bench.usage import read_metrics
from tests.deployment import Server, free_address
from tests.support import black_trial, run_cli


@pytest.mark.parametrize(
    ("options", "sends", "stages"),
    [
        ([], "jpeg", {"decode", "networks", "object", "motion", "phases"}),
        (["--landmarks-only"], "landmarks", {"triangulation", "motion", "phases"}),
    ],
    ids=["pictures", "landmarks"],
)
def test_bench_counts_every_frame_set_and_phase_and_names_its_conditions(bundle, options, sends, stages):
    result = run_cli("bench", "--runs", 1, "--rooms", 2, "--backend", "cpu", *options, "--json")
    report = json.loads(result.stdout)
    counts = {"capture_to_ack": 300, "phase_end_to_score": 8, "end_to_assessment": 2}
    assert {name: figures["count"] for name, figures in report["latency_ms"].items()} == counts
    assert {name: len(samples) for name, samples in report["samples_ms"].items()} == counts
    assert (report["views"], report["scores"]) == (["1280x720"] * 3, {"2": 2})
    assert report["phase_ends_from"] == "truth.json"
    assert stages <= report["stage_wall_ms_per_frame_set"].keys()
    assert (report["bundle"], report["gpu"], report["tls"]) == (bundle.digest, None, False)
    assert report["version"] and "cores" in report["processor"] and datetime.fromisoformat(report["date"])
    assert report["sends"] == sends and report["results_stored"]
    assert (report["mbit_per_s_a_room"] < 1) == (sends == "landmarks")
    assert result.returncode == (not report["keeps_up"])


def test_a_remote_servers_use_is_read_from_its_metrics_and_falling_behind_is_a_failure(tmp_path, monkeypatch):
    steps = black_trial(20, np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))[1][:-1]
    times_s = [index / 30 for index in range(len(steps))]
    messages = [step.SerializeToString() for step in steps]
    room = Room("noise", "ball", "left", [Camera.uncalibrated("side", (64, 48))], messages, times_s, {})
    monkeypatch.setattr(commands, "load_room", lambda *_: room)
    with Server(tmp_path) as server:
        arguments = ["--runs", "1", "--server", server.address, "--metrics", server.metrics]
        monkeypatch.setattr(measure, "_KEEPS_UP_MS", 1e9)
        kept_up = CliRunner().invoke(commands.bench, [*arguments, "--json"])
        monkeypatch.setattr(measure, "_KEEPS_UP_MS", -1e9)
        fell_behind = CliRunner().invoke(commands.bench, arguments)
    report = json.loads(kept_up.stdout)
    assert (kept_up.exit_code, fell_behind.exit_code) == (0, 1) and "did not keep up" in fell_behind.stderr
    assert report["server_cpu_ms_per_frame_set"] > 0 and report["server_peak_memory_mb"] > 100
    assert {"decode", "networks", "object"} <= report["stage_wall_ms_per_frame_set"].keys()
    assert not report["results_stored"] and report["latency_ms"]["capture_to_ack"]["p99"] is None


@pytest.mark.parametrize("address", [free_address(), "127.0.0.1:port"], ids=["closed", "no port"])
def test_metrics_that_cannot_be_read_are_an_error(address):
    with pytest.raises(InputError, match="Cannot read the metrics"):
        read_metrics(address)


@pytest.mark.parametrize(
    ("count", "given"),
    [
        (0, []),
        (1, ["max"]),
        (19, ["p50", "max"]),
        (99, ["p50", "p95", "max"]),
        (100, ["p50", "p95", "p99", "max"]),
    ],
)
def test_a_percentile_needs_enough_samples(count, given):
    figures = percentiles_ms([0.01] * count)
    assert [name for name, value in figures.items() if value == 10] == given


@pytest.mark.parametrize("capacity", [0, 1, 5, 37])
def test_the_search_finds_the_most_rooms_that_meet_the_limit(capacity, tmp_path):
    def load(rooms):
        delays_ms = dict.fromkeys(("p50", "p95", "p99"), 20 if rooms <= capacity else 900)
        report = {"rooms": rooms, "errors": [], "unanswered_frame_sets": 0, "backend": "cpu"}
        return report | {
            "latency_ms": {"capture_to_ack": delays_ms},
            "stage_wall_ms_per_frame_set": {"decode": 1},
        }

    found = find_most_rooms(load, 50)
    assert found["most_rooms"] == capacity
    assert len(found["loads"]) <= 12
    write_plot(found["loads"], 50, tmp_path / "plot.png")
