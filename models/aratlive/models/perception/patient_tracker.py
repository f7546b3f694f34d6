"""Spends the body and hand networks where they help, by the frames' timestamps alone."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from aratlive.models.arrays import Floats, Picture, lengths
from aratlive.models.perception.body_tracker import BodyTracker
from aratlive.models.perception.hand_tracker import HandTracker
from aratlive.models.perception.landmarks import Body, Hand, ViewLandmarks
from aratlive.models.perception.lone_hand_tracker import LoneHandTracker
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.steps import Steps, together

_BODY_PERIOD_S = 0.09  # every third frame at 30 frames/s: the trunk moves slowly
_POSTURE_PERIOD_S = 0.12  # every fourth, where the hand and the object tell all but the posture
# While the hand moves under 10 cm a second, both networks run about half as often.
_SLOW_BODY_PERIOD_S, _SLOW_HAND_PERIOD_S = 0.19, 0.05
_SLOW_FRAMES, _SLOW_M, _BASELINE_S = 4, 0.01, 0.35
_WAIT_FOR_BODY_S = 0.2  # among several views, one usually shows the body, and it then says which is best


class PatientTracker:
    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._body, self._hand = BodyTracker(setup), HandTracker(setup)
        self._lone_hands = [LoneHandTracker(setup) for _ in setup.cameras]
        self._only_view = 0 if len(setup.cameras) == 1 else None  # views that cannot be combined leave one
        self._body_s = self._hand_s = 0.0
        self._recent_m: deque[Floats] = deque(maxlen=_SLOW_FRAMES)

    @property
    def disagreements(self) -> int:
        return self._body.disagreements + self._hand.disagreements

    def step(
        self, time_s: float, images: Mapping[int, Picture], pose: Pose | None
    ) -> Steps[list[ViewLandmarks]]:
        """`pose` is the previous frame's."""
        setup = self._setup
        if self._only_view is not None:
            images = {view: image for view, image in images.items() if view == self._only_view}
        if (setup.item.has_object and self._only_view is not None) or (
            setup.item.has_object and pose is None and time_s >= _WAIT_FOR_BODY_S
        ):
            bodies, hands = yield from self._led_by_hand(time_s, images, pose)
        else:
            bodies, hands = yield from self._led_by_body(time_s, images, pose)
        if not setup.calibrated and self._only_view is None:
            self._only_view = next(iter([*bodies, *hands]), None)
        return [ViewLandmarks(bodies.get(view), hands.get(view)) for view in range(len(setup.cameras))]

    def _led_by_body(
        self, time_s: float, images: Mapping[int, Picture], pose: Pose | None
    ) -> Steps[tuple[Mapping[int, Body], Mapping[int, Hand]]]:
        slow = self._is_slow(pose) and time_s > _BASELINE_S
        tasks: dict[str, Steps[Any]] = {}
        if not (slow and time_s - self._hand_s < _SLOW_HAND_PERIOD_S):
            self._hand_s, tasks["hand"] = time_s, self._hand.step(time_s, images, pose)
        # While the hand is lost, the body's wrist stands in for it.
        due = time_s - self._body_s >= self._body_period_s(time_s, slow, pose)
        if due or self._body.view_count < 2 or pose is None or not pose.hands:
            self._body_s, tasks["body"] = time_s, self._body.step(time_s, images, pose)
        found = dict(zip(tasks, (yield from together(list(tasks.values()))), strict=True))
        return found.get("body", {}), found.get("hand", pose.hands if pose else {})

    def _body_period_s(self, time_s: float, slow: bool, pose: Pose | None) -> float:
        if slow:
            return _SLOW_BODY_PERIOD_S
        is_hand_placed = pose is not None and len(pose.hands) > 1 and time_s > _BASELINE_S
        return _POSTURE_PERIOD_S if is_hand_placed and self._setup.item.has_object else _BODY_PERIOD_S

    def _led_by_hand(
        self, time_s: float, images: Mapping[int, Picture], pose: Pose | None
    ) -> Steps[tuple[Mapping[int, Body], Mapping[int, Hand]]]:
        """The hand alone is enough for an item with an object. Gives the first view that shows it."""
        bodies: dict[int, Body] = {}
        if pose is None or not pose.hands or time_s < _BASELINE_S or time_s - self._body_s >= _BODY_PERIOD_S:
            self._body_s = time_s
            bodies = yield from self._body.step(time_s, images, pose)
        is_in_doubt = pose is not None and pose.is_placed_by_hand
        for view in [view for view in images if view in bodies] or images:
            body = bodies.get(view, pose.bodies.get(view) if pose else None)
            hand = yield from self._lone_hands[view].step(time_s, images[view], body)
            if view in bodies and self._lone_hands[view].contradicts(bodies[view], is_in_doubt):
                del bodies[view]
                self._body.forget(view, time_s)
            if hand is not None:
                return bodies, {view: hand}
        return bodies, {}

    def _is_slow(self, pose: Pose | None) -> bool:
        if pose is None or len(pose.hands) < 2:
            self._recent_m.clear()
            return False
        self._recent_m.append(pose.hand.position_m)
        full = len(self._recent_m) == _SLOW_FRAMES
        return full and bool(lengths(self._recent_m[-1] - self._recent_m[0]).mean() < _SLOW_M)
