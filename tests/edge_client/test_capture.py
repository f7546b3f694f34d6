"""Live capture from a network camera that the test runs on loopback."""

import json
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from aratlive.edge_client.sources.recording import Recording, paced
from aratlive.v1 import assessment_pb2 as pb
from tests.support import ARATLIVE, RENDERED, run_cli

BLOCK = ["--item", "block-5cm", "--side", "right", "--json"]


@contextmanager
def mjpeg_camera(play_frames):
    """Shows the first frame until `go` is set, then that many of the trial's, then hangs up."""
    jpegs = [s.frames[0].jpeg for s in Recording(RENDERED["trunk-lean"] / "ipsilateral.mp4").frame_sets()]
    go = threading.Event()

    def pictures():
        while not go.is_set():
            yield jpegs[0]
        yield from (jpegs + jpegs[-1:] * 900)[:play_frames]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            ticks = paced((pb.FrameSet(time_s=index / 30) for index in range(2000)), time.perf_counter())
            with suppress(ConnectionError):
                for _, jpeg in zip(ticks, pictures(), strict=False):
                    header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(header.encode() + jpeg + b"\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as camera:
        threading.Thread(target=camera.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{camera.server_port}/stream", go
        camera.shutdown()


def capture(server, play_frames, act=None):
    with mjpeg_camera(play_frames) as (url, go):
        command = [*ARATLIVE, "capture", "--camera", f"side={url}", "--server", server, *BLOCK]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            events = []
            for line in process.stdout:
                events.append(json.loads(line))
                go.set()
                if act and len(events) == 20:
                    act(process)
    assert process.returncode == 0
    assessment = events[-1]["assessment"]
    return assessment["task"].get("score"), [reason["code"] for reason in assessment["reasons"]]


def press_enter(process):
    process.stdin.write("\n")
    process.stdin.flush()


def test_capture_ends_by_itself_when_the_task_is_completed(server):
    score, reasons = capture(server, 1000)
    assert score == 2
    assert "REASON_TRUNK_LEAN" in reasons


@pytest.mark.parametrize(
    ("play_frames", "act", "interrupted"),
    [
        (80, None, True),
        (1000, lambda process: process.send_signal(signal.SIGINT), True),
        (1000, press_enter, False),
    ],
    ids=["the camera dies", "ctrl-c", "enter"],
)
def test_only_the_therapist_can_say_that_the_attempt_is_over(server, play_frames, act, interrupted):
    score, reasons = capture(server, play_frames, act)
    assert ("REASON_INTERRUPTED" in reasons) == interrupted
    assert score is None or not interrupted


@pytest.mark.parametrize("device", ["99", "rtsp://admin:hunter2@127.0.0.1:1/stream"])
def test_a_missing_camera_is_named_without_its_password(server, device):
    result = run_cli("capture", "--camera", f"top={device}", "--server", server, *BLOCK)
    assert result.returncode == 1
    assert "Camera 'top' gives no picture" in result.stderr
    assert "hunter2" not in result.stderr
