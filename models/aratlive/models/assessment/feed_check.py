"""Notices a camera that fell silent, and a low frame rate."""

from collections.abc import Iterator

from aratlive.models.perception.observation import Observation
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.reasons import Reason, ReasonCode

_GAP_S, _LOW_RATE_HZ = 0.5, 20.0


class FeedCheck:
    def __init__(self, setup: TrialSetup) -> None:
        self._names = [camera.name for camera in setup.cameras]
        self._last_s = [0.0] * len(self._names)
        self._longest_gap_s = [(0.0, 0.0)] * len(self._names)
        self._count, self._now_s = 0, 0.0

    def observe(self, observation: Observation) -> None:
        self._count, self._now_s = self._count + 1, observation.time_s
        for view, (start_s, end_s) in enumerate(self._longest_gap_s):
            if self._now_s - self._last_s[view] > end_s - start_s:
                self._longest_gap_s[view] = self._last_s[view], self._now_s
            if view in observation.present:
                self._last_s[view] = self._now_s

    @property
    def rate_hz(self) -> float:
        return (self._count - 1) / self._now_s if self._now_s else 0.0

    def notes(self) -> Iterator[Reason]:
        for name, (start_s, end_s) in zip(self._names, self._longest_gap_s, strict=True):
            if end_s - start_s > _GAP_S:
                yield Reason(
                    ReasonCode.VIEW_MISSING,
                    f"Camera {name!r} sent nothing from {start_s:.1f} to {end_s:.1f} s.",
                )
        if 0 < self.rate_hz < _LOW_RATE_HZ:
            yield Reason(
                ReasonCode.LOW_FRAME_RATE,
                f"There were {self.rate_hz:.0f} frames a second. Cameras slow down in dim light.",
            )
