"""Live capture from a network camera that the test runs on loopback."""

import json
import signal
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

from aratlive.edge_client.client import Client
from aratlive.edge_client.sources.live_camera import LiveCamera
from aratlive.edge_client.spool import spool_folder
from tests.cameras import MjpegCamera
from tests.deployment import Server, wait_for
from tests.support import ARATLIVE, RENDERED, ask, run_cli

SIDE_VIEW = RENDERED["trunk-lean"] / "ipsilateral.mp4"
BLOCK = ["--item", "block-5cm", "--side", "right", "--json"]


def capture(server, unplug_at=None, act=None, *options):
    with MjpegCamera(SIDE_VIEW, unplug_at) as camera:
        command = [
            *ARATLIVE,
            "capture",
            "--camera",
            f"side={camera.url}",
            "--server",
            server,
            *BLOCK,
            *options,
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            events = []
            for line in process.stdout:
                events.append(json.loads(line))
                camera.play()
                if act and len(events) == 20:
                    act(process)
    assert process.returncode == 0
    assessment = events[-1]["assessment"]
    return assessment["task"].get("score"), [reason["code"] for reason in assessment["reasons"]]


def press_enter(process):
    process.stdin.write("\n")
    process.stdin.flush()


@pytest.mark.parametrize("options", [[], ["--landmarks-only"]])
def test_capture_ends_by_itself_when_the_task_is_completed(server, options):
    score, reasons = capture(server, None, None, *options)
    assert score == 2
    assert "REASON_TRUNK_LEAN" in reasons


@pytest.mark.parametrize(
    ("unplug_at", "act", "interrupted"),
    [
        (80, None, True),
        (None, lambda process: process.send_signal(signal.SIGINT), True),
        (None, press_enter, False),
    ],
    ids=["the camera dies", "ctrl-c", "enter"],
)
def test_only_the_therapist_can_say_that_the_attempt_is_over(server, unplug_at, act, interrupted):
    score, reasons = capture(server, unplug_at, act)
    assert ("REASON_INTERRUPTED" in reasons) == interrupted
    assert score is None or not interrupted


@pytest.mark.parametrize("device", ["99", "rtsp://admin:hunter2@127.0.0.1:1/stream"])
def test_a_missing_camera_is_named_without_its_password(server, device):
    result = run_cli("capture", "--camera", f"top={device}", "--server", server, *BLOCK)
    assert result.returncode == 1
    assert "Camera 'top' gives no picture" in result.stderr
    assert "hunter2" not in result.stderr


def test_a_cameras_own_jpegs_pass_untouched_and_it_is_reopened_after_being_unplugged():
    with MjpegCamera(SIDE_VIEW) as camera, closing(LiveCamera("side", camera.url)) as feed:
        assert feed.listen().get(timeout=30).jpeg == camera.jpegs[0]
        camera.unplugged = True
        wait_for(lambda: not feed.flowing)
        camera.unplugged, camera.jpegs = False, camera.jpegs[70:]
        assert feed.listen().get(timeout=30).jpeg == camera.jpegs[0]


def test_with_the_server_down_capture_goes_on_and_is_scored_later(tmp_path):
    server = Server(tmp_path)
    with MjpegCamera(SIDE_VIEW) as camera:
        command = [*ARATLIVE, "capture", "--camera", camera.url, "--server", server.address, *BLOCK]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            next(line for line in process.stderr if "will be sent again" in line)
            camera.play()
            time.sleep(5)
            press_enter(process)
            (spooled,) = spool_folder(server.address).glob("*.trial")
            wait_for(lambda: spooled.read_bytes().endswith(b"\x1a\x02\x08\x01"))  # the end message
            process.kill()
    assert spooled.stat().st_mode & 0o077 == 0
    with server, Client(server.address) as client:
        assert "block-5cm  Score 2" in run_cli("resend", "--server", server.address).stderr
        assert [trial.id for trial in ask(client, "ListTrials").trials] == [spooled.stem]
    assert not list(spooled.parent.iterdir())


@pytest.mark.parametrize("swapped", [False, True])
def test_doctor_passes_a_good_rig_and_names_what_is_wrong_with_a_bad_one(server, tmp_path, swapped):
    names, folder = ["ipsilateral", "top", "contralateral"], RENDERED["normal"]
    with ExitStack() as stack:
        cameras = [stack.enter_context(MjpegCamera(folder / f"{name}.mp4")) for name in names]
        if swapped:
            cameras[2].rate_hz, cameras[:2] = 10, cameras[1::-1]
        tables = "".join(
            f'[cameras.{name}]\ndevice = "{c.url}"\n' for name, c in zip(names, cameras, strict=True)
        )
        (tmp_path / "rig.toml").write_text(f'calibration = "{folder}/calibration.toml"\n{tables}')
        report = run_cli("doctor", "--side", "right", "--server", server, cwd=tmp_path).stdout
    assert "ok   Back end: cpu on CPU" in report
    assert ("FAIL Calibration, right arm" in report, "ok   Framing, right arm: The trunk is" in report) == (
        swapped,
        not swapped,
    ), report
    assert "FAIL Camera contralateral: 640x480" in report or not swapped
