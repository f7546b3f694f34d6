"""Live cameras, kept open, and one take from them."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Self

from aratlive.edge_client.sources.calibration_file import calibrated_sizes_px, cameras_for
from aratlive.edge_client.sources.live_camera import DEFAULT_SIZE_PX, LiveCamera
from aratlive.edge_client.sources.rig_config import Rig
from aratlive.edge_client.sources.source import Step
from aratlive.edge_client.sources.synchronize import synchronize
from aratlive.models.protocol.items import TRIAL_LIMIT_S
from aratlive.v1 import assessment_pb2 as pb

_WARM_UP_S = 1.0  # exposure settles, and a network camera's opening burst drains
_WATCH_PERIOD_S = 0.1


class LiveRig:
    def __init__(self, rig: Rig) -> None:
        wanted_px = calibrated_sizes_px(rig.calibration) if rig.calibration else {}
        self.feeds: list[LiveCamera] = []
        with ExitStack() as opened:
            for name, camera in rig.cameras.items():
                size_px = camera.size or wanted_px.get(name.casefold(), DEFAULT_SIZE_PX)
                self.feeds.append(LiveCamera(name, camera.device, size_px))
                opened.callback(self.feeds[-1].close)
            mirrored = [name for name, camera in rig.cameras.items() if camera.mirrored]
            self.cameras = cameras_for(
                {feed.name: feed.size_px for feed in self.feeds}, rig.calibration, mirrored
            )
            time.sleep(_WARM_UP_S)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def take(self, limit_s: float = TRIAL_LIMIT_S + 0.5, pass_through: bool = False) -> "Take":
        return Take(self, limit_s, pass_through)


class Take:
    """A source that starts at once. Frames wait in memory rather than being dropped; `limit_s` bounds
    them."""

    def __init__(self, rig: LiveRig, limit_s: float, pass_through: bool) -> None:
        self.cameras, self._feeds = rig.cameras, {feed: feed.listen(pass_through) for feed in rig.feeds}
        self._stopped, self._interrupted = threading.Event(), False
        threading.Thread(
            target=self._watch, args=(time.perf_counter() + limit_s,), name="take", daemon=True
        ).start()

    def stop(self, interrupted: bool = False) -> None:
        """From any thread. The first call decides whether the attempt was over."""
        if not self._stopped.is_set():
            self._interrupted = interrupted
            self._stopped.set()

    def task_completed(self) -> None:
        self.stop()

    def steps(self) -> Iterator[Step]:
        yield from synchronize([feed.shots(shots) for feed, shots in self._feeds.items()])
        yield pb.End(reason=pb.END_REASON_INTERRUPTED if self._interrupted else pb.END_REASON_ATTEMPT_OVER)

    def _watch(self, deadline_s: float) -> None:
        while not self._stopped.wait(_WATCH_PERIOD_S):
            if all(feed.lost for feed in self._feeds):
                self.stop(interrupted=True)
            elif time.perf_counter() > deadline_s:
                self.stop()
        # Frames that stopped coming just before the end would read as a patient who gave up.
        self._interrupted |= not any(feed.flowing for feed in self._feeds)
        for feed, shots in self._feeds.items():
            feed.stop_listening(shots)
