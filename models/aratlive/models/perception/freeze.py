"""Tells how long a view's picture has stayed the same, and whether it stopped or resumed too suddenly.

A frozen picture is not bit-identical once it has been compressed: each key frame redraws it slightly. A
live picture of someone at rest changes as little, but on most frames and not on one now and then.
"""

from collections import deque

from aratlive.models.perception.thumbnail import Thumbnail, count_changed

_FLICKER_LEVELS, _FLICKER_PIXELS = 6, 3
_LIVE_FLICKERS, _LIVE_WITHIN_S = 3, 0.4
_MOVEMENT_LEVELS, _MOVEMENT_PIXELS = 24, 2  # more than a key frame changes the smoothed thumbnail
# Shares of the picture. An arm in motion changes the first between two frames, and cannot stop dead from
# there. Nor can it start from rest by changing the second.
_BRISK_SHARE, _JUMP_SHARE = 0.0005, 0.002


class FreezeDetector:
    """One view's state."""

    def __init__(self, time_s: float, first: Thumbnail) -> None:
        self._previous = self._held = first
        self._held_since_s = time_s
        self._flickers_s: deque[float] = deque(maxlen=_LIVE_FLICKERS)
        self.unchanged_s = 0.0
        self.stopped_dead = False  # the present picture came at the end of a brisk movement
        self.is_moving = False
        self.skipped_s = 0.0  # on the frame that ends a still spell with a jump, that spell's length

    def step(self, time_s: float, thumbnail: Thumbnail) -> None:
        previous, self._previous = self._previous, thumbnail
        moved_share = 0.0
        is_live = False
        if count_changed(previous.sharp, thumbnail.sharp, _FLICKER_LEVELS) > _FLICKER_PIXELS:
            self._flickers_s.append(time_s)
            is_live = (
                len(self._flickers_s) == _LIVE_FLICKERS and time_s - self._flickers_s[0] < _LIVE_WITHIN_S
            )
            moved = count_changed(previous.smooth, thumbnail.smooth, _MOVEMENT_LEVELS)
            moved_share = moved / thumbnail.smooth.size
        self.is_moving = moved_share > _BRISK_SHARE
        self.skipped_s = self.unchanged_s if moved_share > _JUMP_SHARE else 0.0
        if is_live or count_changed(self._held.smooth, thumbnail.smooth, _MOVEMENT_LEVELS) > _MOVEMENT_PIXELS:
            self._held, self._held_since_s = thumbnail, time_s
            self.stopped_dead = self.is_moving
        self.unchanged_s = time_s - self._held_since_s
