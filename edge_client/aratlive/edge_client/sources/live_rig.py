"""Live cameras as the source of one trial."""

import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from aratlive.edge_client.sources.calibration_file import calibrated_sizes_px, cameras_for
from aratlive.edge_client.sources.live_camera import DEFAULT_SIZE_PX, LiveCamera
from aratlive.edge_client.sources.synchronize import synchronize
from aratlive.models.arat.rules import TRIAL_LIMIT_S
from aratlive.v1 import assessment_pb2 as pb

_WARM_UP_S = 1.0  # exposure settles, and a network camera's opening burst drains
_WATCH_PERIOD_S = 0.1


class LiveRig:
    """Frames wait in memory for a slow server rather than being dropped; the 60 s limit bounds them."""

    def __init__(
        self, devices: Mapping[str, str], calibration: Path | None = None, mirrored: Collection[str] = ()
    ) -> None:
        wanted_px = calibrated_sizes_px(calibration) if calibration else {}
        self._feeds: list[LiveCamera] = []
        with ExitStack() as opened:
            for name, device in devices.items():
                self._feeds.append(LiveCamera(name, device, wanted_px.get(name.casefold(), DEFAULT_SIZE_PX)))
                opened.callback(self._feeds[-1].close)
            self.cameras = cameras_for(
                {feed.name: feed.size_px for feed in self._feeds}, calibration, mirrored
            )
            time.sleep(_WARM_UP_S)
            self._opened = opened.pop_all()
        self._stopped = threading.Event()
        self._interrupted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(interrupted=True)
        self._opened.close()

    def stop(self, interrupted: bool = False) -> None:
        """Ends the trial, from any thread. The first call decides whether the attempt was over."""
        if not self._stopped.is_set():
            self._interrupted = interrupted
            self._stopped.set()

    def task_completed(self) -> None:
        self.stop()

    def steps(self) -> Iterator[pb.FrameSet | pb.End]:
        for feed in self._feeds:
            feed.start_recording()
        threading.Thread(target=self._watch, name="rig", daemon=True).start()
        yield from synchronize([feed.shots() for feed in self._feeds])
        yield pb.End(reason=pb.END_REASON_INTERRUPTED if self._interrupted else pb.END_REASON_ATTEMPT_OVER)

    def _watch(self) -> None:
        deadline_s = time.perf_counter() + TRIAL_LIMIT_S + 0.5
        while not self._stopped.wait(_WATCH_PERIOD_S):
            if all(feed.lost for feed in self._feeds):
                self.stop(interrupted=True)
            elif time.perf_counter() > deadline_s:
                self.stop()
        # Frames that stopped coming just before the end would read as a patient who gave up.
        self._interrupted |= not any(feed.flowing for feed in self._feeds)
        for feed in self._feeds:
            feed.stop_recording()
