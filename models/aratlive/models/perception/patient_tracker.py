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

_BODY_PERIOD_S = 0.09  # the trunk moves slowly
# While the hand moves under 10 cm a second, and where the hand and the object tell all but the posture.
_POSTURE_PERIOD_S = 0.19
_SLOW_M_S, _SLOW_SPAN_S, _BASELINE_S = 0.1, 0.09, 0.35
_LOOK_PERIOD_S = 0.05
_SURPRISE_M = 0.02  # from where the hand was expected
_WAIT_FOR_BODY_S = 0.2  # among several views, one usually shows the body, and it then says which is best


class PatientTracker:
    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._body, self._hand = BodyTracker(setup), HandTracker(setup)
        self._lone_hands = [LoneHandTracker(setup) for _ in setup.cameras]
        self._only_view = 0 if len(setup.cameras) == 1 else None  # views that cannot be combined leave one
        self._body_s = self._looked_s = 0.0
        self._recent_m: deque[tuple[float, Floats]] = deque(maxlen=4)

    @property
    def disagreements(self) -> int:
        return self._body.disagreements + self._hand.disagreements

    def needs_a_look(self, time_s: float, pose: Pose | None) -> bool:
        """While two views follow a hand that goes as expected, every second frame at 30 Hz is enough."""
        is_followed = pose is not None and len(pose.hands) > 1 and self._hand.surprise_m(pose) < _SURPRISE_M
        return not is_followed or time_s - self._looked_s >= _LOOK_PERIOD_S

    def step(
        self, time_s: float, images: Mapping[int, Picture], pose: Pose | None
    ) -> Steps[list[ViewLandmarks]]:
        """`pose` is the previous frame's."""
        setup, self._looked_s = self._setup, time_s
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
        tasks: dict[str, Steps[Any]] = {"hand": self._hand.step(time_s, images, pose)}
        # While the hand is lost, the body's wrist stands in for it.
        due = time_s - self._body_s >= self._body_period_s(time_s, pose)
        if due or self._body.view_count < 2 or pose is None or not pose.hands:
            self._body_s, tasks["body"] = time_s, self._body.step(time_s, images, pose)
        found = dict(zip(tasks, (yield from together(list(tasks.values()))), strict=True))
        return found.get("body", {}), found["hand"]

    def _body_period_s(self, time_s: float, pose: Pose | None) -> float:
        if self._setup.item.has_object:
            can_wait = pose is not None and len(pose.hands) > 1
        else:
            can_wait = self._is_slow(time_s, pose)
        return _POSTURE_PERIOD_S if can_wait and time_s > _BASELINE_S else _BODY_PERIOD_S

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

    def _is_slow(self, time_s: float, pose: Pose | None) -> bool:
        if pose is None or len(pose.hands) < 2:
            self._recent_m.clear()
            return False
        self._recent_m.append((time_s, pose.hand.position_m))
        earlier = [entry for entry in self._recent_m if entry[0] <= time_s - _SLOW_SPAN_S]
        if not earlier:
            return False
        earlier_s, earlier_m = earlier[-1]
        return bool(lengths(pose.hand.position_m - earlier_m).mean() < _SLOW_M_S * (time_s - earlier_s))
