"""One attempt while it is captured and scored, as the run page sees it."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from aratlive.edge_client.console.cameras import Stoppable
from aratlive.edge_client.console.viewfinder import Scene
from aratlive.edge_client.sources.source import Step
from aratlive.models.runtime.decoding import JpegCopier
from aratlive.v1 import assessment_pb2 as pb

_RECENT_FRAME_SETS = 30


class Capture:
    """Stands in for its take, so as to see each frame set go by."""

    def __init__(self, take: Stoppable, on_end: Callable[[], None]) -> None:
        self.cameras, self.task_completed, self.stop = take.cameras, take.task_completed, take.stop
        self._take, self._on_end = take, on_end
        self._recent: deque[tuple[int, pb.FrameSet]] = deque(maxlen=_RECENT_FRAME_SETS)
        self._ack, self._bodies_px = pb.Ack(), dict[int, Any]()
        self._first_s = math.inf
        self.phases: dict[int, pb.PhaseStarted | pb.PhaseScore] = {}
        self.recorded_s = 0.0
        self.ended_s: float | None = None  # on `time.monotonic`

    def steps(self) -> Iterator[Step]:
        copier = JpegCopier()
        try:
            for count, step in enumerate(self._take.steps(), 1):
                if isinstance(step, pb.FrameSet):
                    self._recent.append((count, copier.copy(step)))
                    self._first_s = min(self._first_s, step.time_s)
                    self.recorded_s = step.time_s - self._first_s
                else:
                    self.end()
                yield step
        finally:
            self.end()

    def end(self) -> None:
        if self.ended_s is None:
            self.ended_s = time.monotonic()
            self._recent = deque(list(self._recent)[-1:])
            self._on_end()

    def run_experts(self, event: pb.AssessResponse) -> None:
        if event.HasField("ack"):
            self._ack = event.ack
            self._bodies_px = self._points(event.ack, "body") or self._bodies_px
        elif event.HasField("phase_started"):
            self.phases[event.phase_started.phase] = event.phase_started
        elif event.HasField("phase_scored"):
            self.phases[event.phase_scored.phase] = event.phase_scored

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
