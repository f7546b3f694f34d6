"""A real console, less its timers and its browser: the player says when it talks to the server."""

import shutil
import threading
import time
from urllib.parse import quote

from aratlive.edge_client.client import Client
from aratlive.edge_client.console.outbox import Outbox
from aratlive.edge_client.console.station import Station
from aratlive.edge_client.console.visit_api import visit_api
from aratlive.edge_client.console.web import create_app
from aratlive.edge_client.visit.journal import Journal
from aratlive.models.errors import InputError
from aratlive.v1 import assessment_pb2 as pb


class Line:
    """Is "up", "down", or "deaf": requests reach the server, and their answers are lost."""

    state = "up"


class LineClient(Client):
    def __init__(self, address, nowhere):
        super().__init__(address)
        self.line, self._nowhere = Line(), nowhere

    def call(self, method, request, timeout_s=30):
        state = self.line.state
        response = None if state == "down" else super().call(method, request, timeout_s)
        return response if state == "up" else self._nowhere.describe()

    def stream(self, start, steps, on_completed):
        if self.line.state == "down":
            self._nowhere.describe()
        for event in super().stream(start, steps, lambda: None):
            if event.HasField("assessment") and self.line.state != "up":
                self._nowhere.describe()
            yield event


class Take:
    """Lasts until it is stopped. An attempt that is over then gives a rendered trial's landmarks."""

    def __init__(self, cameras):
        self.cameras, self._end, self._stopped = cameras, pb.End(), threading.Event()

    def stop(self, interrupted=False):
        if not self._stopped.is_set():
            self._end.reason = pb.END_REASON_INTERRUPTED if interrupted else pb.END_REASON_ATTEMPT_OVER
            self._stopped.set()

    task_completed = stop

    def steps(self):
        self._stopped.wait()
        yield self._end


class Tracked:
    def __init__(self, source, points):
        self.cameras, self.task_completed, self._source, self._points = source.cameras, None, source, points

    def steps(self):
        for end in self._source.steps():
            yield from self._points[: 3 if end.reason == pb.END_REASON_INTERRUPTED else None]
            yield end


class Cameras:
    def __init__(self, cameras):
        self._cameras = cameras

    def glance(self, item, side):
        raise InputError("There is no picture.")

    def take(self, item, side):
        return Take(self._cameras)


class Room:
    def __init__(self, address, nowhere, folder, viewfinder, points):
        self._given, self._folder, self._lives = (address, nowhere, viewfinder, points), folder, 0
        self._start()

    def _start(self):
        address, nowhere, viewfinder, points = self._given
        self.spool, self.client = self._folder / str(self._lives), LineClient(address, nowhere)
        self.journal = Journal.first_free(self.spool)
        self.outbox = Outbox(self.client, self.journal, self.spool)
        self.station = Station(
            self.client,
            viewfinder.cameras,
            self.journal,
            self.outbox,
            self.spool,
            lambda source, item, side: Tracked(source, points),
            pb.TIME_RULE_FIVE_SECONDS,
        )
        api = visit_api(self.journal, self.outbox, self.station, viewfinder, "")
        self._http = create_app(self.client, api, "key", demo=False).test_client()

    def post(self, path, body=None, rater="Ann"):
        response = self._http.post(
            f"/api/{path}", json=body or {}, headers={"Console-Key": "key", "Console-Rater": quote(rater)}
        )
        assert response.status_code in (200, 400, 503), response.text
        return response.json

    def wait_for_captures(self):
        """Until none is left but one that is still recording."""
        deadline_s = time.monotonic() + 60
        while len(self.station.captures) > sum(bool(state.recording) for state in self.journal.states()):
            assert time.monotonic() < deadline_s
            time.sleep(0.001)

    def close(self):
        self.client.line.state = "down"
        self.client.close()
        self.station.close()
        while self.station.captures:
            time.sleep(0.001)
        self.journal.close()

    def kill_and_restart(self):
        """The next life gets the disk as it is at this moment, and nothing else."""
        state, self._lives = self.client.line.state, self._lives + 1
        shutil.copytree(self.spool, self._folder / str(self._lives))
        self.close()
        shutil.rmtree(self.spool)
        self._start()
        self.client.line.state = state
