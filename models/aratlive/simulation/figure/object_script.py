"""The movements of the 16 items that have an object."""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.simulation.figure import grasps, hand
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.grasps import Grasp
from aratlive.simulation.figure.kit import PEG_M, TABLE_TOP_M, Layout
from aratlive.simulation.figure.patient import FAILURES, Intent
from aratlive.simulation.figure.rotations import X, Y, Z, about, attitude, heading_deg
from aratlive.simulation.figure.skeleton import reach
from aratlive.simulation.figure.timeline import RotationTrack, Timeline, Track

ELBOW_FLOOR_M = TABLE_TOP_M + 0.025
_UP = np.eye(3)[Z]
_TRY_S = 2.5  # seconds at a pace of 1: a further try is begun only if this much time is left


def elbow_pole(swivel_deg: float) -> Floats:
    return np.array([np.sin(np.radians(swivel_deg)), -0.5, -np.cos(np.radians(swivel_deg))])


def rest_on_table(
    body: Body, layout: Layout, shape_deg: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The wrist and the rotation of a hand that lies palm down."""
    centres_m, radii_m = hand.flesh(body, hand.pose_fingers(body, shape_deg)[0])
    rotations = attitude(rng.uniform(-10, 4), np.arange(0.0, 40, 2), 0)
    heights_m = (radii_m - (centres_m @ rotations.swapaxes(1, 2))[..., Z]).max(axis=1)
    flattest = heights_m.argmin()
    y_m = layout.seat_m[Y] + body.forearm_m + rng.uniform(0.02, 0.06)
    x_m = max(body.arm_m[1, X] + 0.06, 0.25) + rng.uniform(0, 0.04)
    return np.array([x_m, max(y_m, -0.04), TABLE_TOP_M + heights_m[flattest]]), rotations[flattest]


class ObjectScript:
    def __init__(self, body: Body, layout: Layout, intent: Intent, rng: np.random.Generator) -> None:
        assert layout.thing is not None
        self._body, self._layout, self._thing, self._rng = body, layout, layout.thing, rng
        self._events, self._impaired = intent.events, intent.impairments
        self._intent = intent
        self._pace = intent.pace * (1 + 1.2 * self._impaired.slowness + 0.35 * self._impaired.submovements)
        self._swivel_deg = rng.uniform(12, 28) + 62 * min(self._impaired.abduction, 1.1)
        self._finger = self._thing.finger
        if "wrong-fingers" in self._events:
            self._finger = int(rng.choice([f for f in (1, 1, 2, 3) if f != self._thing.finger]))
            self._style = grasps.pad_grasp(self._thing, self._finger)
        else:
            wrong = "wrong-grasp" in self._events
            self._style = (grasps.improper_grasp if wrong else grasps.proper_grasp)(self._thing)
        self._tilt_deg = rng.normal(0, [6, 4, 6]) - [0, 42 * self._impaired.wrist_drop, 0]
        self._tilt_deg[2] -= 48 * self._impaired.pronation
        if self._thing.kind == "glass":
            # A hand that starts pronated would have no rotation left to pour with.
            self._tilt_deg *= 0.25
        if "push" in self._events:
            self._grasp = grasps.pressed(body, self._thing, hand.FIST)
        else:
            self._grasp = grasps.close_hand(body, self._thing, self._style, self._tilt_deg)
        self._margin_m = rng.uniform(0.025, 0.05) * max(1 - self._impaired.poor_opening, 0.04)

        curl = min(self._impaired.poor_opening + rng.uniform(0, 0.25), 1)
        self._rest_shape_deg = hand.FLAT + curl * (hand.CURLED - hand.FLAT)
        self._rest_m, self._rest = rest_on_table(body, layout, self._rest_shape_deg, rng)
        self._place_m = np.array(layout.start_m)
        self._line = Timeline(
            goal_m=Track(self._rest_m + self._rest @ self._grasp.grip_m),
            grip_m=Track(self._grasp.grip_m),
            hand=RotationTrack(self._rest),
            shape_deg=Track(self._rest_shape_deg),
            pole=Track(elbow_pole(15)),
            thing_in_hand=RotationTrack(self._grasp.rotation.T),
            head_deg=Track([rng.normal(0, 4), rng.uniform(3, 14), rng.normal(0, 2)]),
        )
        self.thing_rotation = self._facing(self._place_m, self._grasp) @ self._grasp.rotation.T

    def write(self) -> Timeline:
        line, events, rng = self._line, self._events, self._rng
        if "no-movement" in events:
            line.now_s = line.over_s = max(rng.uniform(1.5, 3), self._intent.persistence_s)
            return line
        if "second-try" in events and not events & FAILURES:
            self._try(frozenset([str(rng.choice(["reach-only", "give-up"]))]))
            self._go_back_and_rest()
        self._try(events)
        while self._intent.tries_again(line.now_s, _TRY_S * self._pace):
            self._go_back_and_rest()
            self._try(self._lesser_try())
        line.over_s = line.now_s
        if not (line.holds_s and line.holds_s[-1][1] == np.inf):
            self._go_back()
        return line

    def _lesser_try(self) -> frozenset[str]:
        """A further try gets no further than the first."""
        choices = ["partial-reach"]
        if "partial-reach" not in self._events:
            choices += ["reach-only", "reach-only"]
        if self._events & {"give-up", "drop"} and "empty-hand" not in self._events:
            choices += ["give-up"] * 3
        chosen = {str(self._rng.choice(choices))}
        return frozenset(chosen | {"regrasp"} if self._rng.uniform() < 0.4 else chosen)

    def _go_back_and_rest(self) -> None:
        self._line.now_s += 0.3
        self._go_back()
        self._wait(0.8, 2.0 if not self._intent.persistence_s else 4.0)

    def _try(self, events: frozenset[str]) -> None:
        rng, start_s = self._rng, self._line.now_s
        is_supported = "therapist-helps" in events
        self._line.support.to(is_supported, start_s, 0.8)
        if "partial-reach" in events:
            self._reach(share=rng.uniform(0.3, 0.55))
            self._wait(0.2, 0.8)
            return
        self._reach()
        if "push" in events:
            self._push()
            return
        if events & {"reach-only", "regrasp"}:
            self._fumble(int(rng.integers(1, 5 if self._intent.persistence_s else 3)))
        if "reach-only" in events:
            return
        self._close(holding="empty-hand" not in events)
        if "give-up" in events:
            self._lift_part_way()
            self._wait(0.1, 0.6)
            self._move(self._place_m, self._seconds(0.55, 0.8), unsteady=False)
            self._release(self._grasp)
            return
        if events & {"drop", "drop-retry"} and "empty-hand" not in events:
            self._drop()
            if "drop" in events:
                return
            self._reach(first=False)
            self._close(holding=True)
        grasp = self._pour() if self._thing.kind == "glass" else self._carry()
        self._line.timed_s = self._line.now_s - start_s
        if "failed-release" in events and "empty-hand" not in events:
            self._struggle(grasp)
        else:
            self._release(grasp)

    def _seconds(self, least_s: float, most_s: float) -> float:
        return float(self._rng.uniform(least_s, most_s) * self._pace ** self._rng.uniform(0.7, 1.25))

    def _wait(self, least_s: float, most_s: float) -> None:
        self._line.now_s += self._rng.uniform(least_s, most_s)

    def _hesitate(self) -> None:
        """Phases run into each other when healthy, and fall apart when not."""
        self._line.now_s += self._rng.exponential(0.02 + 0.15 * self._impaired.slowness)

    def _move(self, goal_m: Floats, duration_s: float, unsteady: bool = True) -> None:
        line = self._line
        line.goal_m.to(goal_m, line.now_s, duration_s)
        line.unsteadiness.to(unsteady, line.now_s + 0.6 * duration_s * (not unsteady), 0.4 * duration_s)
        line.now_s += duration_s

    def _facing(self, place_m: Floats, grasp: Grasp) -> Floats:
        """The hand's rotation for this grasp, headed the way that the forearm will point."""
        shoulder_m = (self._layout.seat_m + self._body.arm_m[1])[None]
        rotation, pole = grasp.rotation, elbow_pole(self._swivel_deg)
        # A hand on its side turns outward by extending the wrist, as a grip does.
        offset_deg = -18 * float(np.sin(np.radians(grasp.attitude_deg[2]))) - 6
        for _ in range(3):
            wrist_m = (place_m - rotation @ grasp.grip_m)[None]
            joints_m = reach(self._body, shoulder_m, wrist_m, pole, ELBOW_FLOOR_M)[0]
            yaw_deg = heading_deg(joints_m[2] - joints_m[1]) + offset_deg
            rotation = attitude(yaw_deg, *grasp.attitude_deg[1:])
        return rotation

    def _open(self, grasp: Grasp, share: float = 1) -> Floats:
        return grasps.opened(self._body, grasp, self._finger, share * self._margin_m).shape_deg

    def _posture(self, effort: float, raised: float, duration_s: float) -> None:
        """Compensations grow with effort, from 0 to 1. Raising the arm lifts any shoulder a little."""
        line, impaired, rng = self._line, self._impaired, self._rng
        lean_deg = effort * (rng.uniform(0, 3.5) + max(19 * impaired.trunk_lean, 11 * impaired.stiff_elbow))
        turn_deg = effort * rng.uniform(1, 5) + 0.3 * lean_deg * rng.uniform()
        tilt_deg = -effort * (rng.uniform(0, 1.5) + 4 * impaired.abduction + 3 * impaired.shoulder_hike)
        line.trunk_deg.to([turn_deg, lean_deg, tilt_deg], line.now_s, duration_s)
        hike_m = raised * rng.uniform(0.008, 0.02) + 0.058 * impaired.shoulder_hike * min(1.6 * effort, 1)
        line.girdle_m.to([hike_m, effort * rng.uniform(0.01, 0.03)], line.now_s, 0.8 * duration_s)
        line.pole.to(elbow_pole(self._swivel_deg if effort else 15), line.now_s, 0.8 * duration_s)
        nod_deg = rng.uniform(8, 18) * (1 - raised) - 0.6 * lean_deg
        line.head_deg.to([rng.normal(-6, 3) * effort - turn_deg, nod_deg, 0], line.now_s, duration_s)

    def _reach(self, share: float = 1, first: bool = True) -> None:
        line, rng, thing = self._line, self._rng, self._thing
        start_s, duration_s = line.now_s, self._seconds(0.65, 1.05)
        rotation = self._facing(self._place_m, self._grasp)
        self._posture(share * rng.uniform(0.5, 0.75) * (1 + 0.5 * self._impaired.stiff_elbow), 0, duration_s)
        line.trunk_deg.by([0, 4 * share * first * self._impaired.stiff_elbow, 0], start_s, duration_s)
        attitude_deg = self._grasp.attitude_deg[1:] * share
        line.hand.to(attitude(heading_deg(rotation[:, Y]) * share, *attitude_deg), start_s, 0.85 * duration_s)
        shape_deg = self._grasp.shape_deg if "push" in self._events else self._open(self._grasp)
        shape_deg = line.shape_deg.last + share * (shape_deg - line.shape_deg.last)
        line.shape_deg.to(
            shape_deg, start_s + rng.uniform(0, 0.1) * duration_s, rng.uniform(0.55, 0.75) * duration_s
        )
        if first:
            # The hand comes over a low object, and round to a tall one from behind.
            over_m = 0.025 if thing.is_tall else 0.03 + 0.6 * thing.size_m[Z]
            back_m = (
                rng.uniform(0.02, 0.05) if thing.is_tall or "push" in self._events else rng.normal(0, 0.012)
            )
            arc_m = [rng.normal(0.005, 0.01), -back_m, over_m * rng.uniform(0.9, 1.6)]
            line.goal_m.swell(share * np.array(arc_m), start_s, 1.08 * duration_s)
        line.unsteadiness.swell(1, start_s, 1.15 * duration_s)
        line.unsteadiness.to(0, start_s, duration_s)
        line.goal_m.by(
            share * (self._place_m - line.goal_m.last), start_s + 0.05 * duration_s, 0.95 * duration_s
        )
        line.now_s += duration_s

    def _close(self, holding: bool) -> None:
        line = self._line
        duration_s = self._seconds(0.22, 0.42) * (1.3 if self._thing.size_m[Z] < 0.02 else 1)
        start_s = line.now_s - self._rng.uniform(0.1, 0.7) * duration_s / self._pace
        line.shape_deg.to(self._grasp.shape_deg, start_s, duration_s)
        line.now_s = start_s + duration_s
        if holding:
            line.holds_s.append((line.now_s, np.inf))
        if "other-hand" in self._events:
            line.help.to(1, line.now_s - 0.45, 0.8)
        self._hesitate()

    def _fumble(self, tries: int) -> None:
        line = self._line
        for _ in range(tries):
            duration_s = self._rng.uniform(0.6, 1.0)
            line.shape_deg.swell(0.85 * (self._grasp.shape_deg - line.shape_deg.last), line.now_s, duration_s)
            slip_m = [*self._rng.normal(0, 0.004, 2), self._rng.uniform(0.004, 0.018)]
            line.goal_m.swell(slip_m, line.now_s + 0.3 * duration_s, 0.7 * duration_s)
            line.now_s += duration_s

    def _push(self) -> None:
        line, start_s = self._line, self._line.now_s
        # A tube stands on its peg, and a lid keeps what lies in it.
        distance_m = (
            self._rng.uniform(0.03, 0.08) if self._thing.is_box or self._thing.kind == "glass" else 0.012
        )
        push_m = distance_m * about(Z, self._rng.uniform(-5, 25))[:, Y]
        self._move(
            self._place_m + push_m * (self._thing.kind != "tube"), self._seconds(0.5, 0.8), unsteady=False
        )
        line.pushes_s.append((start_s, line.now_s))
        self._place_m = line.goal_m.last
        self._wait(0.1, 0.5)

    def _lift_part_way(self, tall_m: float = 0.22) -> None:
        duration_s = self._seconds(0.6, 1.0)
        has_shelf = self._layout.shelf_edge_m is not None
        height_m = self._rng.uniform(0.035, tall_m) if has_shelf else self._rng.uniform(0.06, 0.10)
        self._posture(self._rng.uniform(0.7, 1), height_m / 0.37, duration_s)
        offset_m = np.array([self._rng.normal(0.005, 0.01), self._rng.uniform(0, 0.03), height_m])
        self._move(self._place_m + offset_m, duration_s)

    def _drop(self) -> None:
        line = self._line
        self._lift_part_way(tall_m=0.2)
        # The fall must clear the peg or the lid that the object came from.
        aside_m = np.array([0 if self._thing.is_box else 0.075, 0.01, 0])
        line.goal_m.by(aside_m, line.now_s - 0.4, 0.4)
        line.unsteadiness.to(0, line.now_s - 0.25, 0.25)
        line.shape_deg.to(self._open(self._grasp, 0.6), line.now_s - 0.03, 0.2)
        line.holds_s[-1] = (line.holds_s[-1][0], line.now_s)
        self._place_m = np.array([*line.goal_m.last[:2], self._layout.support_m(line.goal_m.last)])
        self._wait(0.3, 0.7)

    def _carry(self) -> Grasp:
        line, rng, layout = self._line, self._rng, self._layout
        start_s, duration_s = line.now_s, self._seconds(1.0, 1.5)
        target_m, grasp = np.array(layout.target_m), self._grasp
        if layout.shelf_edge_m is None:
            clearance_m = PEG_M + rng.uniform(0.012, 0.04)
            rise, advance = 0.35, (rng.uniform(0.12, 0.22), 0.8)
        else:
            tilt_deg = self._tilt_deg + np.array([0, rng.uniform(22, 32), 0])
            grasp = grasps.close_hand(self._body, self._thing, self._style, tilt_deg, held_as=grasp)
            clearance_m = rng.uniform(0.02, 0.055)
            rise, advance = rng.uniform(0.6, 0.72), (rng.uniform(0.22, 0.38), rng.uniform(0.85, 0.95))
        if "fumbled-release" in self._events:
            target_m[Z] += rng.uniform(0.035, 0.05)
        self._posture(1, float(layout.shelf_edge_m is not None), duration_s)
        line.hand.to(self._facing(target_m, grasp), start_s + 0.05 * duration_s, 0.8 * duration_s)
        line.grip_m.to(grasp.grip_m, start_s, 0.8 * duration_s)
        line.shape_deg.to(grasp.shape_deg, start_s, 0.8 * duration_s)
        line.thing_in_hand.to(grasp.rotation.T, start_s + 0.05 * duration_s, 0.8 * duration_s)
        travel_m = target_m - line.goal_m.last
        line.goal_m.by(_UP * (travel_m[Z] + clearance_m), start_s, rise * duration_s)
        line.goal_m.by(
            travel_m * [1, 1, 0], start_s + advance[0] * duration_s, (advance[1] - advance[0]) * duration_s
        )
        line.goal_m.by(-_UP * clearance_m, start_s + 0.68 * duration_s, 0.32 * duration_s)
        line.goal_m.swell([rng.normal(0.01, 0.018), 0, 0], start_s + 0.1 * duration_s, 0.75 * duration_s)
        line.unsteadiness.to(1, start_s, 0.3 * duration_s)
        line.unsteadiness.to(0, start_s + 0.7 * duration_s, 0.3 * duration_s)
        line.now_s += duration_s
        return grasp

    def _pour(self) -> Grasp:
        line, rng, half_m = self._line, self._rng, self._thing.half_m
        upright = line.hand.last
        yaw_deg = rng.uniform(15, 30)
        glass = about(Z, yaw_deg - heading_deg(upright[:, Y])) @ upright
        spout_m = np.array(self._layout.target_m) + _UP * (half_m[Z] + rng.uniform(0.035, 0.05))
        if "spill" in self._events:
            spout_m += about(Z, rng.uniform(-90, 60))[:, X] * rng.uniform(0.055, 0.075)

        def tip(tilt_deg: float, duration_s: float) -> None:
            tilt = about(Z, yaw_deg) @ about(Y, -tilt_deg)
            line.hand.to(tilt @ about(Z, -yaw_deg) @ glass, line.now_s + 0.15 * duration_s, 0.85 * duration_s)
            line.goal_m.to(spout_m - tilt @ (half_m * [-1, 0, 1]), line.now_s, duration_s)
            line.now_s += 0.9 * duration_s

        duration_s = self._seconds(0.7, 1.0)
        self._posture(0.8, 0.3, duration_s)
        line.unsteadiness.to(0.5, line.now_s, duration_s)
        line.goal_m.swell(0.03 * _UP, line.now_s, duration_s)
        tip(45, duration_s)
        duration_s = self._seconds(0.7, 1.0)
        line.pole.to(elbow_pole(max(self._swivel_deg, 45)), line.now_s - 0.2, duration_s)
        tip(rng.uniform(95, 105), duration_s)
        self._wait(0.3, 0.8)
        line.pole.to(elbow_pole(self._swivel_deg), line.now_s, 1.2 * duration_s)
        tip(45, self._seconds(0.4, 0.6))
        duration_s = self._seconds(0.7, 1.0)
        line.hand.to(upright, line.now_s, 0.7 * duration_s)
        line.goal_m.swell(0.03 * _UP, line.now_s, duration_s)
        self._move(
            self._place_m + 0.04 * _UP * ("fumbled-release" in self._events), duration_s, unsteady=False
        )
        return self._grasp

    def _struggle(self, grasp: Grasp) -> None:
        line, duration_s = self._line, self._rng.uniform(1.2, 2.2)
        ajar_deg = grasps.opened(self._body, grasp, self._finger, 0.003).shape_deg - grasp.shape_deg
        for start_s in (line.now_s, line.now_s + duration_s / 2):
            line.shape_deg.swell(ajar_deg, start_s, duration_s / 2)
        line.now_s += duration_s

    def _release(self, grasp: Grasp) -> None:
        line, rng = self._line, self._rng
        self._hesitate()
        duration_s = self._seconds(0.18, 0.34) * (1 + self._impaired.poor_opening)
        line.shape_deg.to(self._open(grasp, 0.8), line.now_s, duration_s)
        if line.holds_s and line.holds_s[-1][1] == np.inf:
            line.holds_s[-1] = (line.holds_s[-1][0], line.now_s + 0.25 * duration_s)
        line.help.to(0, line.now_s, 0.8)
        line.now_s += rng.uniform(0.45, 0.9) * duration_s
        duration_s = self._seconds(0.3, 0.48)
        away_m = np.array([0.05, -0.075, 0.015] if self._thing.is_tall else [0.015, -0.06, 0.03])
        if not self._thing.is_tall:
            line.goal_m.by(_UP * (0.01 + 0.35 * self._thing.size_m[Z]), line.now_s, 0.7 * duration_s)
        line.goal_m.by(away_m, line.now_s + 0.15 * duration_s, duration_s)
        line.now_s += 0.65 * duration_s

    def _go_back(self) -> None:
        line, duration_s = self._line, min(self._seconds(0.9, 1.3), 2.2)
        start_s = line.now_s
        travel_m = self._rest_m + self._rest @ line.grip_m.last - line.goal_m.last
        late = 0.25 if line.goal_m.last[Z] > TABLE_TOP_M + 0.3 else 0
        self._posture(0, 0, duration_s)
        line.goal_m.by(travel_m * [1, 1, 0], start_s, (0.9 - late) * duration_s)
        line.goal_m.by(travel_m * _UP, start_s + late * duration_s, (1 - late) * duration_s)
        line.goal_m.swell(0.04 * _UP * (not late), start_s, duration_s)
        line.hand.to(self._rest, start_s + 0.2 * duration_s, 0.8 * duration_s)
        line.shape_deg.to(self._rest_shape_deg, start_s + 0.3 * duration_s, 0.7 * duration_s)
        line.unsteadiness.to(0, start_s, duration_s)
        line.help.to(0, start_s, duration_s)
        line.support.to(0, start_s, duration_s)
        line.now_s += duration_s
