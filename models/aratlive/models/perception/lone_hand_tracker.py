"""Follows the tested hand in one view, where the body may be out of the picture or wrongly drawn.

With a mask, no head or only an arm in view, the body network finds nobody or draws somebody who is not there,
while the hand network still works. So here the hand leads, and a body is believed as far as it fits the hand.
"""

import math
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Picture, length
from aratlive.models.perception.crops import IMAGE_UP, Crop
from aratlive.models.perception.hand_shape import hand_px_per_m, side_likeness
from aratlive.models.perception.hand_tracker import HAND_CROP_SIDE_M, SEARCH_SIDE_M, crop_at_wrist
from aratlive.models.perception.landmarks import MID_PALM, WRIST, Arm, Body, Hand
from aratlive.models.perception.looks import find_palms, look_at_hand
from aratlive.models.perception.retry import Retry
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.steps import Steps, together

_AT_WRIST_M, _OTHER_WRIST_MARGIN_M = 0.15, 0.04
_SIZE_RATIOS = (0.55, 1.8)  # of a hand's scale to its body's; a hand is usually the nearer to the camera
_MAX_RESIZE = 1.7  # of a hand from its recent size; a track can swell until it takes the forearm for a hand
_MAX_SPEED_M_S = 1.5
_MOVED_M = 0.04
_MAX_CANDIDATES = 3
_RIVAL_PERIOD_S, _WAIT_WITHOUT_HAND_S = 0.2, 0.09
_MAX_STRIKES = 3
_STIRRED_LEVELS = 12.0  # the mean change, out of 255, of a place where a hand has arrived
_MEMORY = 0.1  # the weight of the newest look in a running mean

Found = tuple[Hand, Crop]


@dataclass
class _Track:
    hand: Hand
    crop: Crop
    seen_s: float
    px_per_m: float
    likeness: float  # to the tested side's hand
    first_px: Floats
    has_moved: bool
    has_body: bool = False  # it has been seen at the wrist of a body of its size
    is_lost: bool = False
    strikes: int = 0  # looks in a row in which it was at the other wrist

    @property
    def is_settled(self) -> bool:
        """Until then it may be the other hand, or a pattern that looks like a hand."""
        return self.has_body or (self.has_moved and self.likeness > 0)


def _palm_px(hand: Hand) -> Floats:
    return np.asarray(MID_PALM @ hand.points_px)


def _wrist_offset_m(hand: Hand, body: Body, arm: Arm) -> float:
    return length(hand.points_px[WRIST] - body.points_px[arm.wrist]) / body.px_per_m


class LoneHandTracker:
    """One view's state."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._first_image: Picture | None = None
        self._track: _Track | None = None
        self._retry, self._rival_due_s = Retry(), 0.0
        self._searches = 0

    def step(self, time_s: float, image: Picture, body: Body | None) -> Steps[Hand | None]:
        if self._first_image is None:
            self._first_image = image
        track = self._track
        if track is not None and not track.is_lost:
            yield from self._follow(time_s, image, body, track)
        if track is None or track.is_lost:
            if time_s >= self._retry.due_s:
                yield from self._search(time_s, image, body)
        elif not track.is_settled and time_s >= self._rival_due_s:
            self._rival_due_s = time_s + _RIVAL_PERIOD_S
            rivals = yield from self._hands_in(image, self._wide_region(image))
            self._adopt(time_s, image, body, rivals)
        return None if self._track is None or self._track.is_lost else self._track.hand

    def contradicts(self, body: Body, is_in_doubt: bool) -> bool:
        """Whether the hand at work shows that this is no true drawing of its body."""
        track = self._track
        if track is None or track.is_lost or not (track.is_settled or is_in_doubt):
            return False
        if track.has_body and self._is_at_other_wrist(track.hand, body):
            return False  # it is the hand's track that has slipped
        return not self._is_at_tested_wrist(track.hand, body, track.px_per_m)

    def _follow(self, time_s: float, image: Picture, body: Body | None, track: _Track) -> Steps[None]:
        found = yield from look_at_hand(image, track.crop)
        if found is None or hand_px_per_m(found[0]) > _MAX_RESIZE * track.px_per_m:
            track.is_lost = True
            return
        self._extend(track, time_s, found, body)
        may_have_slipped = track.has_body or track.likeness < 0.5
        mistaken = body is not None and may_have_slipped and self._is_at_other_wrist(track.hand, body)
        track.strikes = track.strikes + 1 if mistaken else 0
        if track.strikes >= _MAX_STRIKES:
            self._track = None

    def _extend(self, track: _Track, time_s: float, found: Found, body: Body | None) -> None:
        track.hand, track.crop = found
        track.seen_s, track.is_lost = time_s, False
        track.px_per_m += _MEMORY * (hand_px_per_m(track.hand) - track.px_per_m)
        track.likeness += _MEMORY * (side_likeness(track.hand, self._setup.side) - track.likeness)
        if length(_palm_px(track.hand) - track.first_px) > _MOVED_M * track.px_per_m:
            track.has_moved = True
        if body is not None and track.likeness > -0.3:
            track.has_body |= self._is_at_tested_wrist(track.hand, body, track.px_per_m)

    def _search(self, time_s: float, image: Picture, body: Body | None) -> Steps[None]:
        """Looks where the hand should be, and only if that fails runs the costlier palm detector."""
        track, expected = self._track, []
        if body is not None and body.visibility[self._setup.arm.wrist] > 0.3:
            expected.append(crop_at_wrist(body.points_px[list(self._setup.arm)], body.px_per_m))
        if track is not None:
            expected.append(track.crop)
        candidates = yield from self._confirmed(image, expected)
        if not self._adopt(time_s, image, body, candidates):
            region = self._wide_region(image)
            if expected and self._retry.failures % 2 == 0:
                near = expected[self._retry.failures // 2 % len(expected)]
                region = Crop(near.centre_px, near.side_px * SEARCH_SIDE_M / HAND_CROP_SIDE_M, near.up)
            candidates = yield from self._hands_in(image, region)
            if not self._adopt(time_s, image, body, candidates):
                self._retry.failed(time_s, _WAIT_WITHOUT_HAND_S)
                return
        self._retry.succeeded()

    def _wide_region(self, image: Picture) -> Crop:
        """The whole picture, and in between each end of it, where a small hand is easier to find."""
        height_px, width_px = image.shape[:2]
        size_px, side_px = np.array([width_px, height_px], float), min(width_px, height_px)
        self._searches += 1
        if self._searches % 2:
            return Crop.whole((width_px, height_px))
        along = (0.5, 0.0, 1.0)[self._searches // 2 % 3]
        return Crop(side_px / 2 + along * (size_px - side_px), side_px, IMAGE_UP)

    def _hands_in(self, image: Picture, region: Crop) -> Steps[list[Found]]:
        palms = yield from find_palms(image, region)
        return (yield from self._confirmed(image, palms[:_MAX_CANDIDATES]))

    def _confirmed(self, image: Picture, crops: list[Crop]) -> Steps[list[Found]]:
        """A second look, through the crop that tracking would use, rejects most things that are not hands."""
        hands: list[Found] = []
        for _ in range(2):
            looks = yield from together([look_at_hand(image, crop) for crop in crops])
            hands = [found for found in looks if found]
            crops = [crop for _, crop in hands]
        return hands

    def _adopt(self, time_s: float, image: Picture, body: Body | None, candidates: list[Found]) -> bool:
        """Continues the track with the best candidate, or begins another. False if none will do."""
        track, best, best_merit = self._track, None, 0.0
        if track is not None and not track.is_lost:
            best_merit = self._merit(track.hand, track.likeness, track.has_moved, body) + 0.5
        for found in candidates:
            hand = found[0]
            likeness = side_likeness(hand, self._setup.side)
            merit = self._merit(hand, likeness, self._has_arrived(hand, image), body)
            if track is not None and self._continues(track, time_s, hand, image):
                if not track.is_lost:
                    continue
                merit += 1.5 if track.is_settled else 0.5
            elif track is not None and track.is_settled:
                merit -= 1.5
            if merit > best_merit:
                best, best_merit = found, merit
        if best is None:
            return False
        hand, crop = best
        if track is None or not self._continues(track, time_s, hand, image):
            likeness, arrived = side_likeness(hand, self._setup.side), self._has_arrived(hand, image)
            track = _Track(hand, crop, time_s, hand_px_per_m(hand), likeness, _palm_px(hand), arrived)
        self._extend(track, time_s, best, body)
        self._track = track
        return True

    def _merit(self, hand: Hand, likeness: float, has_moved: bool, body: Body | None) -> float:
        """Positive for a hand that is worth following. The other hand is, if it alone is at work."""
        merit = 0.3 + likeness + float(has_moved)
        if body is not None and self._is_at_tested_wrist(hand, body, hand_px_per_m(hand)):
            merit += 1.5
        elif body is not None and self._is_at_other_wrist(hand, body):
            merit -= 1.5
        return merit

    def _continues(self, track: _Track, time_s: float, hand: Hand, image: Picture) -> bool:
        jump_m = length(_palm_px(hand) - _palm_px(track.hand)) / track.px_per_m
        if not 1 / _MAX_RESIZE < hand_px_per_m(hand) / track.px_per_m < _MAX_RESIZE:
            return False
        if jump_m < _MOVED_M * 2 or not track.is_settled:
            return jump_m < _MOVED_M * 2
        within_reach = jump_m < _MOVED_M * 2 + _MAX_SPEED_M_S * (time_s - track.seen_s)
        # A hand that has lain there since the first picture is the other one, unless ours began there.
        is_back = length(_palm_px(hand) - track.first_px) < _MOVED_M * 2 * track.px_per_m
        could_be_ours = is_back or self._has_arrived(hand, image)
        return within_reach and could_be_ours and side_likeness(hand, self._setup.side) > -0.5

    def _has_arrived(self, hand: Hand, image: Picture) -> bool:
        """Whether the picture has changed where this hand is."""
        assert self._first_image is not None
        left, top = np.maximum(hand.points_px.min(axis=0), 0).astype(int).tolist()
        right, bottom = np.maximum(hand.points_px.max(axis=0), 0).astype(int).tolist()
        stride = math.ceil((right - left + 1) / 32)
        window = slice(top, bottom + 1, stride), slice(left, right + 1, stride)
        change = np.abs(image[window].astype(np.int16) - self._first_image[window])
        return bool(change.size and change.mean() > _STIRRED_LEVELS)

    def _is_at_tested_wrist(self, hand: Hand, body: Body, px_per_m: float) -> bool:
        own_m, other_m = (_wrist_offset_m(hand, body, a) for a in (self._setup.arm, self._setup.other_arm))
        fits = _SIZE_RATIOS[0] < px_per_m / body.px_per_m < _SIZE_RATIOS[1]
        return fits and own_m < min(_AT_WRIST_M, other_m + _OTHER_WRIST_MARGIN_M)

    def _is_at_other_wrist(self, hand: Hand, body: Body) -> bool:
        own_m, other_m = (_wrist_offset_m(hand, body, a) for a in (self._setup.arm, self._setup.other_arm))
        return other_m < min(_AT_WRIST_M, own_m - _OTHER_WRIST_MARGIN_M)
