"""Spends the body and hand networks where they help, by the frames' timestamps alone."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from aratlive.models.arrays import Floats, Picture, lengths
from aratlive.models.landmarks import Hand, ViewLandmarks
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.steps import Steps, together
from aratlive.models.trial_setup import TrialSetup
from aratlive.models.vision.body_tracker import BodyTracker
from aratlive.models.vision.hand_tracker import HandTracker

_BODY_PERIOD_S = 0.09  # every third frame at 30 frames/s: the trunk moves slowly
# While the hand moves under 10 cm a second, both networks run half as often.
_SLOW_BODY_PERIOD_S, _SLOW_HAND_PERIOD_S = 0.19, 0.05
_SLOW_FRAMES, _SLOW_M, _BASELINE_S = 4, 0.01, 0.35


class PatientTracker:
    def __init__(self, setup: TrialSetup) -> None:
        self._view_count = len(setup.cameras)
        self._body, self._hand = BodyTracker(setup), HandTracker(setup)
        self._body_s = self._hand_s = 0.0
        self._recent_m: deque[Floats] = deque(maxlen=_SLOW_FRAMES)

    @property
    def disagreements(self) -> int:
        return self._body.disagreements + self._hand.disagreements

    def step(
        self, time_s: float, images: Mapping[int, Picture], pose: Pose | None
    ) -> Steps[list[ViewLandmarks]]:
        """`pose` is the previous frame's."""
        slow = self._is_slow(pose) and time_s > _BASELINE_S
        tasks: dict[str, Steps[Any]] = {}
        if not (slow and time_s - self._hand_s < _SLOW_HAND_PERIOD_S):
            self._hand_s, tasks["hand"] = time_s, self._hand.step(time_s, images, pose)
        # While the hand is lost, the body's wrist stands in for it.
        due = time_s - self._body_s >= (_SLOW_BODY_PERIOD_S if slow else _BODY_PERIOD_S)
        if due or self._body.view_count < 2 or pose is None or not pose.hands:
            self._body_s, tasks["body"] = time_s, self._body.step(time_s, images, pose)
        found = dict(zip(tasks, (yield from together(list(tasks.values()))), strict=True))
        hands: Mapping[int, Hand] = found.get("hand", pose.hands if pose else {})
        return [
            ViewLandmarks(found.get("body", {}).get(view), hands.get(view))
            for view in range(self._view_count)
        ]

    def _is_slow(self, pose: Pose | None) -> bool:
        if pose is None or len(pose.hands) < 2:
            self._recent_m.clear()
            return False
        self._recent_m.append(pose.hand.position_m)
        full = len(self._recent_m) == _SLOW_FRAMES
        return full and bool(lengths(self._recent_m[-1] - self._recent_m[0]).mean() < _SLOW_M)
