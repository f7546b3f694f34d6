"""A network camera on loopback."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aratlive.edge_client.sources.recording import Recording


class MjpegCamera(ThreadingHTTPServer):
    """Shows a video's first frame until `play`, then the rest, then its last. `unplugged` hangs up on
    everyone."""

    def __init__(self, video, unplug_at=None, rate_hz=30):
        super().__init__(("127.0.0.1", 0), _Stream)
        self.jpegs = [frame_set.frames[0].jpeg for frame_set in Recording(video).frame_sets()]
        self.url, self.unplug_at, self.rate_hz = (
            f"http://127.0.0.1:{self.server_port}/stream",
            unplug_at,
            rate_hz,
        )
        self.played_s, self.unplugged = None, False
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.unplugged = True
        self.shutdown()
        self.server_close()

    def play(self):
        self.played_s = self.played_s or time.perf_counter()

    def picture(self):
        index = int(30 * (time.perf_counter() - self.played_s)) if self.played_s else 0
        gone = self.unplugged or (self.unplug_at is not None and index >= self.unplug_at)
        return None if gone else self.jpegs[min(index, len(self.jpegs) - 1)]


class _Stream(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(ConnectionError):
            while jpeg := self.server.picture():
                header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(header.encode() + jpeg + b"\r\n")
                time.sleep(-time.perf_counter() % (1 / self.server.rate_hz))

    def log_message(self, *_):
        pass
