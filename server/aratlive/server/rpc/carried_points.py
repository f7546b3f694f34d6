"""The points that an acknowledgement shows for a frame set between two of the tracker's looks."""

from dataclasses import replace

from aratlive.models.arrays import Floats
from aratlive.models.perception.landmarks import ViewLandmarks
from aratlive.models.perception.observation import Observation

_LONGEST_S = 0.11  # that a point is carried, and that its speed is taken over


class CarriedPoints:
    """One trial's state. These are only for showing: the movement comes from the looks themselves."""

    def __init__(self) -> None:
        self._before = self._last = Observation(0.0)

    def shown(self, now: Observation) -> Observation:
        if now.views:
            self._before, self._last = self._last, now
        before, last = self._before, self._last
        if now.views or not now.present or now.time_s - last.time_s > _LONGEST_S:
            return now
        span_s = last.time_s - before.time_s
        has_speed = bool(before.views) and span_s <= _LONGEST_S

        def carried(last_px: Floats, before_px: Floats | None) -> Floats:
            if before_px is None or not has_speed:
                return last_px
            return last_px + (last_px - before_px) * (now.time_s - last.time_s) / span_s

        views = [ViewLandmarks() for _ in last.views]
        for view, seen in enumerate(last.views):
            if seen.hand:
                earlier = before.views[view].hand if before.views else None
                points_px = carried(seen.hand.points_px, earlier.points_px if earlier else None)
                views[view] = ViewLandmarks(hand=replace(seen.hand, points_px=points_px))
        if detection := last.detection:
            earlier_px = before.detection.now_px if before.detection else {}
            now_px = {
                view: carried(point_px, earlier_px.get(view)) for view, point_px in detection.now_px.items()
            }
            detection = replace(detection, now_px=now_px)
        return replace(last, time_s=now.time_s, views=views, detection=detection)
