"""Scripts a patient's hand, trunk and object as overlapping minimum-jerk moves, and poses a skeleton."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from aratlive.models.arat import rules
from aratlive.models.arat.items import Item, Phase, Side, Target
from aratlive.models.arrays import Floats, Ints, lengths, unit
from aratlive.models.landmarks import BODY_POINTS, MIRRORED
from aratlive.models.motion.record import RATE_HZ, frames
from aratlive.models.phases.segments import to_segments
from aratlive.models.simulation.movement import Movement

_UP = np.array([0.0, 0.0, 1.0])
_EARS_M = np.array([0.02, 0.0, 0.19])
_FACE_M = {0: (0.11, 0, 0), 1: (0.08, 0.02, 0.035), 2: (0.08, 0.033, 0.035), 3: (0.07, 0.045, 0.035)}
_FACE_M |= {7: (0, 0.075, 0), 9: (0.09, 0.025, -0.04)}
_TARGETS_M = {
    Target.MOUTH: (0.1, 0, -0.04),
    Target.TOP_OF_HEAD: (0, 0, 0.135),
    Target.BACK_OF_HEAD: (-0.105, 0, 0.02),
}


@dataclass
class _Script:
    """Channels: the grip's x, y and z, then the aperture."""

    rng: np.random.Generator
    severity: float
    slowness: float
    start: Floats
    now_s: float
    moves: list[tuple[float, float, Floats]] = field(default_factory=list)
    phases: list[tuple[Phase, float, float, bool]] = field(default_factory=list)

    @property
    def at(self) -> Floats:
        return self.start + sum(change for _, _, change in self.moves)

    def duration_s(self, typical_s: float) -> float:
        return float(typical_s * self.slowness * self.rng.lognormal(0, 0.28))

    def go(
        self, grip_m: Floats, seconds: float, aperture_m: float | None = None, arc_m: Floats | None = None
    ) -> None:
        change = np.append(grip_m, self.at[3] if aperture_m is None else aperture_m) - self.at
        pieces = 1 + self.rng.poisson(2 * self.severity * min(seconds, 1.5))
        width_s = seconds / (1 + 0.6 * (pieces - 1))
        for piece, share in enumerate(self.rng.dirichlet([4] * pieces)):
            self.moves.append((self.now_s + 0.6 * piece * width_s, width_s, share * change))
        if arc_m is not None:
            arc = np.append(arc_m, 0)
            self.moves += [
                (self.now_s, 0.6 * seconds, arc),
                (self.now_s + 0.4 * seconds, 0.6 * seconds, -arc),
            ]
        self.now_s += seconds * self.rng.uniform(0.88, 1.02)

    def wait(self, typical_s: float) -> None:
        self.now_s += self.duration_s(typical_s)

    def mark(self, phase: Phase, since_s: float, finished: bool) -> float:
        self.phases.append((phase, since_s, self.now_s, finished))
        return self.now_s

    def sample(self, times_s: Floats) -> Floats:
        total = np.tile(self.start, (len(times_s), 1))
        for start_s, seconds, change in self.moves:
            x = np.clip((times_s - start_s) / seconds, 0, 1)
            total += np.outer(x**3 * (10 - 15 * x + 6 * x**2), change)
        return total


def perform(item: Item, side: Side, severity: float, rng: np.random.Generator) -> Movement:
    """`severity` runs from 0, unimpaired, to 1."""
    outcome = int(np.digitize(severity + rng.normal(0, 0.15), [0.62, 0.84]))  # done, partly, not at all
    table_m = -rng.uniform(0.25, 0.38)
    rest_m = np.array([rng.uniform(0.2, 0.42), -rng.uniform(0.1, 0.25), table_m + 0.01])
    if not item.has_object or rng.random() < 0.15:
        rest_m = np.array([rng.uniform(0.05, 0.35), -rng.uniform(0.05, 0.22), -rng.uniform(0.35, 0.6)])
    slowness = rng.lognormal(1.5 * severity - 0.2, 0.3)
    lead_s = rng.uniform(0, 0.3) if rng.random() < 0.25 else rng.uniform(0.3, 1.5)
    script = _Script(rng, severity, slowness, np.append(rest_m, rng.uniform(0.03, 0.1)), lead_s)
    home_m = np.array([rng.uniform(0.4, 0.55), -rng.uniform(0.03, 0.18), table_m + item.object_size_m / 2])
    carried: list[tuple[float, float, float]] = []
    if outcome == 2 and rng.random() < 0.25:
        script.now_s += rng.uniform(2, 4)
    elif item.has_object:
        if rng.random() < 0.25 * severity:
            carried += _grasp(script, item, home_m, int(rng.integers(1, 3)), retrying=True)
            if rng.random() < 0.5:
                script.go(rest_m, script.duration_s(0.8))
                script.now_s += rng.uniform(0.5, 1.2)
        carried += _grasp(script, item, home_m, outcome, retrying=False)
    elif outcome < 2:
        _gross(script, item, outcome)
    else:
        script.go(rest_m + rng.normal(0, 0.012, 3), 1.0)
        script.now_s += rng.uniform(1, 3)
    cut_s = script.now_s + rng.uniform(0.3, 1.0)
    script.go(
        rest_m,
        script.duration_s(0.9),
        script.start[3],
        rng.uniform(0, 0.12) * np.array([-1, 0, 0.4]) * (outcome == 0),
    )
    times_s = np.arange(frames(cut_s if rng.random() < 0.4 else script.now_s + rng.uniform(0.3, 1))) / RATE_HZ
    channels = script.sample(times_s)
    grip_m = channels[:, :3] + 0.003 * severity * np.sin(np.outer(times_s, rng.uniform(15, 35, 3)))
    object_m = _object_path(times_s, grip_m, home_m, carried) if item.has_object else None

    lean_m = rng.lognormal(np.log(0.04 if item.has_object else 0.015) + 2 * severity, 0.45)
    effort = lengths(channels[:, :3] - rest_m) / 0.45
    trunk_m = np.outer(
        min(lean_m, 0.3) * np.minimum(effort, 1), unit(np.array([1, rng.normal(0, 0.3), -0.2]))
    )
    if not item.has_object:
        grip_m = grip_m + trunk_m
    body_m, hand_m = _pose(item, grip_m, channels[:, 3], trunk_m, rng)
    labels, score, phase_scores = _judge(item, script, times_s, lengths(trunk_m), outcome, object_m)
    if side is Side.LEFT:
        body_m, hand_m = body_m[:, MIRRORED] * [1, -1, 1], hand_m * [1, -1, 1]
        object_m = None if object_m is None else object_m * [1, -1, 1]
    return Movement(item, side, body_m, hand_m, object_m, labels, score, phase_scores)


def _grasp(
    script: _Script, item: Item, home_m: Floats, outcome: int, retrying: bool
) -> list[tuple[float, float, float]]:
    """Returns when the object is carried: from, until, and the height at which it then comes to rest."""
    rng, size_m = script.rng, item.object_size_m
    open_m, closed_m = size_m + rng.uniform(0.02, 0.055), size_m + 0.012
    since_s, hold_m = script.now_s, home_m + rng.normal(0, 0.006, 3)
    if outcome == 2 and not retrying and rng.random() < 0.2:
        script.go(script.at[:3] + rng.uniform(0.2, 0.5) * (hold_m - script.at[:3]), script.duration_s(0.8))
        script.mark(Phase.IP, since_s, False)
        return []
    script.go(
        hold_m + rng.uniform(0, 0.025) * _UP, script.duration_s(0.75), open_m, rng.uniform(0, 0.08) * _UP
    )
    since_s = script.mark(Phase.IP, since_s, True)
    script.go(hold_m, script.duration_s(0.35), closed_m)
    script.wait(rng.uniform(0.02, 0.3))
    since_s = script.mark(Phase.T, since_s, outcome < 2)
    if outcome == 2 and (retrying or rng.random() < 0.5):
        return []
    arc_m = np.array([-rng.uniform(0, 0.1), 0, rng.uniform(0.03, 0.2)])
    if outcome == 1:
        shift_m = np.array([rng.uniform(-0.06, 0.2), rng.normal(0, 0.03), rng.uniform(0.04, 0.24)])
        script.go(hold_m + shift_m, script.duration_s(0.7))
        script.wait(rng.uniform(0, 0.5))
        if rng.random() < 0.6:
            script.go(hold_m, script.duration_s(0.6))
        script.mark(Phase.MTR, since_s, False)
        carried = [(since_s, script.now_s, home_m[2])]
        script.go(script.at[:3] + 0.02 * _UP, script.duration_s(0.3), open_m)
        return carried
    shelf_m = hold_m + np.array([rng.uniform(0.03, 0.2), rng.normal(0, 0.03), rules.SHELF_HEIGHT_M])
    script.go(shelf_m, script.duration_s(1.05), None, arc_m)
    lifted_s, since_s = since_s, script.mark(Phase.MTR, since_s, True) if outcome == 0 else since_s
    script.wait(rng.uniform(0.05, 0.25))
    released_s = script.now_s
    away_m = rng.uniform(0.04, 0.08) * unit(
        np.array([rng.uniform(-1, 0.3), rng.normal(0, 0.3), rng.uniform(0.2, 1)])
    )
    script.go(shelf_m + away_m, script.duration_s(0.32), open_m)
    if outcome == 2:  # the arm went through the motions with nothing in the hand
        return []
    script.mark(Phase.PR, since_s, True)
    return [(lifted_s, released_s, home_m[2] + rules.SHELF_HEIGHT_M)]


def _gross(script: _Script, item: Item, outcome: int) -> None:
    assert item.target is not None
    rng, since_s = script.rng, script.now_s
    target_m = _EARS_M + _TARGETS_M[item.target] + rng.normal(0, 0.007, 3)
    if outcome:
        sideways_m = target_m + rng.uniform(0.14, 0.3) * unit(np.array([0.4, -1, rng.uniform(-1, 0.2)]))
        short_m = script.at[:3] + rng.uniform(0.25, 0.75) * (target_m - script.at[:3])
        near_m = target_m + rng.uniform(0.06, 0.12) * unit(np.array([0.2, rng.uniform(-1, 0), -0.6]))
        misses_m = [sideways_m, short_m, short_m] + [near_m] * 2 * (item.target is Target.MOUTH)
        target_m = misses_m[rng.integers(len(misses_m))]
    arc_m = np.array([rng.uniform(0, 0.15), -rng.uniform(0, 0.05 if item.target is Target.MOUTH else 0.2), 0])
    script.go(
        target_m, script.duration_s(rng.uniform(0.4, 1.2)), rng.uniform(0.03, 0.1), arc_m / (1 + 2 * outcome)
    )
    if not outcome:
        since_s = script.mark(Phase.MTR, since_s, True)
    script.now_s += rng.uniform(0.25, 1.6)
    script.mark(Phase.MTR if outcome else Phase.PR, since_s, not outcome)


def _object_path(
    times_s: Floats, grip_m: Floats, home_m: Floats, carried: list[tuple[float, float, float]]
) -> Floats:
    path_m = np.tile(home_m, (len(times_s), 1))
    for from_s, until_s, floor_m in carried:
        first, last = frames(from_s), min(frames(until_s), len(times_s) - 1)
        path_m[first:] += grip_m[np.minimum(np.arange(first, len(times_s)), last)] - grip_m[first]
        path_m[last:, 2] = np.maximum(path_m[last, 2] - 4.9 * (times_s[last:] - times_s[last]) ** 2, floor_m)
    return path_m


def _pose(
    item: Item, grip_m: Floats, aperture_m: Floats, trunk_m: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A right-handed skeleton around the grip's path."""
    half_width_m, standing = rng.uniform(0.15, 0.2), rng.random() < 0.1
    left_m = np.zeros((BODY_POINTS, 3))
    for index, offset_m in _FACE_M.items():
        left_m[index] = _EARS_M + offset_m
    left_m[11], left_m[13], left_m[15:22] = (0, half_width_m, 0), (0.05, 0.22, -0.27), (0.3, 0.2, -0.32)
    left_m[23], left_m[25:] = (0, 0.1, -0.48), (0, 0.1, -0.88) if standing else (0.4, 0.1, -0.5)
    rights = [4, 5, 6, *range(8, BODY_POINTS, 2)]
    left_m[rights] = left_m[np.array(MIRRORED)[rights]] * [1, -1, 1]
    body_m = np.tile(left_m, (len(grip_m), 1, 1))
    body_m[:, :14] += trunk_m[:, None]

    shoulder_m = body_m[:, 12]
    reach = unit(grip_m - shoulder_m)
    along = unit(reach + ([1.0, 0.3, rng.uniform(-0.6, 0.3)] if item.has_object else [0.0, 0.8, 0.8]))
    across = unit(np.cross(_UP, along))
    normal = np.cross(along, across)
    # The fingertips touch the mouth, and the palm touches the head.
    wrist_m = grip_m - along * (0.14 if item.target in (Target.SHELF, Target.MOUTH) else 0.06)
    hand_m = np.repeat(wrist_m[:, None], 21, axis=1)
    for finger in range(5):
        knuckle_m = wrist_m + (0.085 * along + (0.05 - 0.02 * finger) * across if finger else 0.03 * across)
        tip_m = wrist_m + 0.14 * along + aperture_m[:, None] * (-0.5 * across if finger else 0.5 * across)
        tip_m -= 0.012 * max(finger - 1, 0) * normal
        for joint in range(4):
            hand_m[:, 1 + 4 * finger + joint] = knuckle_m + joint / 3 * (tip_m - knuckle_m)
    span_m = np.minimum(lengths(wrist_m - shoulder_m), 0.55)
    droop = unit(np.cross(reach, np.cross([0.0, -0.5, -1.0], reach)))
    body_m[:, 14] = (shoulder_m + wrist_m) / 2 + np.sqrt(0.28**2 - span_m**2 / 4)[:, None] * droop
    body_m[:, [16, 18, 20, 22]] = hand_m[:, [0, 17, 5, 2]]
    return body_m, hand_m


def _judge(
    item: Item, script: _Script, times_s: Floats, trunk_m: Floats, outcome: int, object_m: Floats | None
) -> tuple[Ints, int, dict[Phase, int]]:
    labels = np.zeros(len(times_s), np.int64)
    scores = dict.fromkeys(item.phases, 0)
    for phase, start_s, end_s, finished in script.phases:
        span = slice(frames(start_s) + (phase is item.phases[0]), frames(end_s))
        labels[span] = phase
        upright = trunk_m[span].max(initial=0) < rules.TRUNK_TRAVEL_FOR_3_M
        scores[phase] = (
            1 + finished + (finished and upright and end_s - start_s < rules.slow_phase_s(item, phase))
        )
    if outcome:
        lifted = object_m is not None and np.ptp(object_m[:, 2]) > rules.LIFT_M
        return labels, int(lifted or outcome == 1), scores
    segments = to_segments(labels)
    rested = [b.start for a, b in pairwise(segments) if b.start - a.stop > frames(0.9)]
    onset = rested[-1] if rested else segments[0].start
    finish = segments[-1].stop if item.has_object else segments[-1].start
    normal = (finish - onset) / RATE_HZ < rules.TIME_FOR_3_S and trunk_m[
        onset:finish
    ].max() < rules.TRUNK_TRAVEL_FOR_3_M
    return labels, 2 + int(normal), scores
