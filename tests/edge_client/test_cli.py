"""The commands, run as a user runs them."""

import csv
import json
import os
import subprocess
import sys

import numpy as np
import psutil
import pytest

from tests.support import RENDERED, read_video, run_cli

BLOCK = ["--item", "block-5cm", "--side", "right"]


def test_the_demo_starts_its_own_server_and_shows_each_phase():
    result = run_cli("demo")
    assert result.returncode == 0
    progress, _, summary = result.stdout.partition("Score 2")
    shown = [line.split()[2] for line in progress.splitlines() if "entropy" in line]
    assert shown[:4] == ["IP", "T", "MTR", "PR"]
    assert "The trunk moved" in summary
    assert "No clinical validation" in " ".join(summary.split())


def test_json_lines_the_overlay_and_the_csv_files(server, tmp_path):
    overlay = tmp_path / "drawn.mp4"
    result = run_cli(
        "assess",
        RENDERED["empty-hand"],
        *BLOCK,
        "--server",
        server,
        "--json",
        "--overlay",
        overlay,
        "--csv",
        tmp_path,
    )
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assessment = events[-1]["assessment"]
    assert (result.returncode, assessment["status"], assessment["task"]["score"]) == (0, "STATUS_REPORTED", 0)
    scored = next(event["phase_scored"] for event in events if "phase_scored" in event)
    assert scored.keys() == assessment["phases"][0].keys() >= {"phase", "start_s", "end_s", "estimate"}
    drawn = read_video(overlay)
    assert len(drawn) == sum("ack" in event for event in events) == 150
    top_view = drawn[20][:480, 1280:].astype(int)
    assert (top_view[..., 1] - top_view[..., 0] > 100).sum() > 200, "the hand's bones are green"
    measures = list(csv.DictReader((tmp_path / "measures.csv").read_text().splitlines()))
    reach = {row["measure"]: row for row in measures if row["phase"] == "IP"}
    assert reach.keys() >= {
        "sparc",
        "ldlj",
        "path_ratio",
        "movement_units",
        "shoulder_abduction",
        "elbow_range",
    }
    assert (float(reach["movement_time"]["value"]), reach["movement_time"]["unit"]) == (
        pytest.approx(0.76, abs=0.2),
        "s",
    )
    rows = csv.DictReader((tmp_path / "trajectories.csv").read_text().splitlines())
    heights_m = [float(row["up_m"]) for row in rows if (row["joint"], row["origin"]) == ("wrist", "seen")]
    true_heights_m = np.load(RENDERED["empty-hand"] / "truth.npz")["hand"][:, 0, 2]
    assert np.ptp(heights_m[5:]) == pytest.approx(np.ptp(true_heights_m), abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["assess", "missing.mp4", *BLOCK], "missing.mp4 does not exist"),
        (["assess", __file__, *BLOCK], "Cannot read"),
        (["assess", RENDERED["normal"], "--item", "juggling", "--side", "left"], "Unknown item 'juggling'"),
        (["assess", RENDERED["normal"], *BLOCK, "--mirrored", "roof"], "no view named 'roof'"),
        (
            ["assess", RENDERED["normal"], *BLOCK, "--server", "127.0.0.1:1", "--retry-for", 0],
            "Cannot reach a server at 127.0.0.1:1",
        ),
        (
            ["assess", RENDERED["normal"], *BLOCK, "--overlay", RENDERED["normal"] / "top.mp4"],
            "would replace a view",
        ),
        (["serve", "--listen", "0.0.0.0:50051"], "Refusing to listen on 0.0.0.0"),
        (["serve", "--listen", "50051"], "HOST:PORT"),
    ],
)
def test_bad_input_gets_one_clear_message(arguments, cause):
    result = run_cli(*arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_port_in_use_is_an_error(server):
    result = run_cli("serve", "--listen", server, "--backend", "cpu")
    assert result.returncode == 1
    assert "another server" in result.stderr


@pytest.mark.parametrize("backend", ["tensorrt", "torch"])
def test_a_back_end_that_cannot_be_had_is_an_error(backend):
    result = run_cli(
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--backend",
        backend,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert result.returncode == 1
    assert f"The {backend} back end" in result.stderr


def test_a_local_server_ends_when_its_parent_is_killed():
    script = (
        "from aratlive.edge_client.local_server import local_server\n"
        "with local_server() as server:\n    print(server.pid, flush=True)\n    input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    for _ in range(100):
        if not psutil.wait_procs([child], timeout=0.2)[1] or child.status() == psutil.STATUS_ZOMBIE:
            return
    pytest.fail("The server outlived its parent.")
