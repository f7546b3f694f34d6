"""Spends the body and hand networks where they help, by the frames' timestamps alone."""

from collections.abc import Mapping
from typing import Any

from aratlive.models.arrays import Picture
from aratlive.models.landmarks import ViewLandmarks
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.steps import Steps, together
from aratlive.models.trial_setup import TrialSetup
from aratlive.models.vision.body_tracker import BodyTracker
from aratlive.models.vision.hand_tracker import HandTracker

_BODY_PERIOD_S = 0.09  # every third frame at 30 frames/s: the trunk moves slowly


class PatientTracker:
    def __init__(self, setup: TrialSetup) -> None:
        self._view_count = len(setup.cameras)
        self._body, self._hand = BodyTracker(setup), HandTracker(setup)
        self._body_s = 0.0

    @property
    def disagreements(self) -> int:
        return self._body.disagreements + self._hand.disagreements

    def step(
        self, time_s: float, images: Mapping[int, Picture], pose: Pose | None
    ) -> Steps[list[ViewLandmarks]]:
        """`pose` is the previous frame's."""
        tasks: list[Steps[Any]] = [self._hand.step(time_s, images, pose)]
        # While the hand is lost, the body's wrist stands in for it.
        due = time_s - self._body_s >= _BODY_PERIOD_S or self._body.view_count < 2
        if due or pose is None or not pose.hands:
            self._body_s = time_s
            tasks.append(self._body.step(time_s, images, pose))
        hands, *rest = yield from together(tasks)
        bodies = rest[0] if rest else {}
        return [ViewLandmarks(bodies.get(view), hands.get(view)) for view in range(self._view_count)]
