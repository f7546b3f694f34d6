"""The attempts that this console has begun. They go on whatever the page or the server does."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict

from aratlive.edge_client.client import Client, ServerError, SideName, start_message
from aratlive.edge_client.console.cameras import Cameras, Stoppable
from aratlive.edge_client.console.viewfinder import Scene
from aratlive.edge_client.delivery import deliver, resend_waiting, spool
from aratlive.edge_client.sources.source import Source, Step
from aratlive.edge_client.spool import SpooledTrial
from aratlive.models.errors import InputError
from aratlive.v1 import assessment_pb2 as pb

log = logging.getLogger(__name__)

Tracker = Callable[[Source, str, SideName], Source]
_RECENT_FRAME_SETS, _KEPT_ATTEMPTS = 30, 200


def as_json(message: Any) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)


class Attempt:
    """Stands in for its take, so as to see each frame set go by."""

    def __init__(self, take: Stoppable) -> None:
        self.cameras, self.task_completed, self.stop = take.cameras, take.task_completed, take.stop
        self._take, self.state, self.trial_id, self.problem = take, "capturing", "", ""
        self._recent: deque[tuple[int, pb.FrameSet]] = deque(maxlen=_RECENT_FRAME_SETS)
        self._phases: dict[int, dict[str, Any]] = {}
        self._ack, self._bodies_px = pb.Ack(), dict[int, Any]()
        self._first_s, self._seconds = math.inf, 0.0

    def steps(self) -> Iterator[Step]:
        try:
            for count, step in enumerate(self._take.steps(), 1):
                if isinstance(step, pb.FrameSet):
                    self._recent.append((count, step))
                    self._first_s = min(self._first_s, step.time_s)
                    self._seconds = step.time_s - self._first_s
                else:
                    self.state = "scoring"
                yield step
        finally:
            self._recent = deque(list(self._recent)[-1:])

    def follow(self, client: Client, trial: SpooledTrial) -> None:
        try:
            for event in deliver(client, trial, math.inf, self.task_completed):
                if event.HasField("ack"):
                    self._ack = event.ack
                    self._bodies_px = self._points(event.ack, "body") or self._bodies_px
                elif event.HasField("phase_started"):
                    self._phases[event.phase_started.phase] = as_json(event.phase_started)
                elif event.HasField("phase_scored"):
                    self._phases[event.phase_scored.phase] = as_json(event.phase_scored)
            self.state = "stored"
        except Exception as error:
            trial.wait_until_recorded()
            self.state, self.problem = (
                "failed",
                f"{error}{' The trial is kept, to be sent again.' * trial.path.exists()}",
            )
        finally:
            trial.close()

    def _points(self, ack: pb.Ack, part: str) -> dict[int, Any]:
        def unflipped(x_px: float, view: int) -> float:
            return self.cameras[view].size_px[0] - 1 - x_px if self.cameras[view].mirrored else x_px

        found = {view: getattr(seen, part) for view, seen in enumerate(ack.views)}
        return {
            v: [(unflipped(p.x_px, v), p.y_px, p.visibility) for p in points]
            for v, points in found.items()
            if points
        }

    def scene(self) -> Scene:
        """The frames last acknowledged, under their skeletons. With the server behind, the newest, bare."""
        recent, ack = dict(list(self._recent)), self._ack
        if ack.frame_sets in recent:
            return Scene(self.cameras, recent[ack.frame_sets], self._bodies_px, self._points(ack, "hand"))
        return Scene(self.cameras, recent[max(recent)]) if recent else Scene(version=0)

    def summary(self) -> dict[str, Any]:
        return {
            "state": self.state,
            "trial_id": self.trial_id,
            "seconds": self._seconds,
            "phases": list(self._phases.values()),
            "problem": self.problem,
        }


class Station:
    def __init__(
        self, client: Client, cameras: Cameras, folder: Path, tracker: Tracker, time_rule: Any
    ) -> None:
        self._client, self._cameras, self._folder, self._tracker, self._time_rule = (
            client,
            cameras,
            folder,
            tracker,
            time_rule,
        )
        self._starting = threading.Lock()
        self.attempts: dict[tuple[str, str, str], Attempt] = {}  # the latest, by visit, item and side
        threading.Thread(target=self._resend, name="resend", daemon=True).start()

    def _resend(self) -> None:
        for path, result in resend_waiting(self._client, self._folder, math.inf):
            log.info(
                "%s: %s", path.name, result if isinstance(result, ServerError) else "sent from the spool"
            )

    def start(self, visit_id: str, item: str, side: SideName) -> None:
        with self._starting:
            if any(attempt.state == "capturing" for attempt in self.attempts.values()):
                raise InputError("Another attempt is being captured.")
            attempt = Attempt(self._cameras.take(item, side))
            source = self._tracker(attempt, item, side)
            start = start_message(
                source, item, side, visit_id=visit_id, time_rule=self._time_rule, landmarks=True
            )
            attempt.trial_id = start.trial_id
            self.attempts = dict(list(self.attempts.items())[-_KEPT_ATTEMPTS:]) | {
                (visit_id, item, side): attempt
            }
        threading.Thread(
            target=attempt.follow, args=(self._client, spool(self._folder, start, source)), daemon=True
        ).start()

    def stop(self, interrupted: bool) -> None:
        for attempt in self.attempts.values():
            attempt.stop(interrupted)
