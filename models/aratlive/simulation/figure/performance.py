"""One trial of one item, as landmarks with their truth.

World axes, in metres: x to the patient's right, y forward, z up. The origin is on the floor, below
the middle of the table's near edge.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Mask
from aratlive.models.errors import InputError
from aratlive.models.perception.landmarks import BODY_POINTS, MIRRORED
from aratlive.models.protocol.vocabulary import Side
from aratlive.simulation.figure.animation import Motion, animate, move_thing, script_clock
from aratlive.simulation.figure.body_cache import load_body
from aratlive.simulation.figure.gross_script import write_gross
from aratlive.simulation.figure.gross_truth import judge_gross
from aratlive.simulation.figure.kit import HEAD_TARGETS, lay_out
from aratlive.simulation.figure.measures import Kinematics
from aratlive.simulation.figure.object_script import ObjectScript
from aratlive.simulation.figure.object_truth import ObjectJudge
from aratlive.simulation.figure.patient import LONGEST_FAILURE_S, Patient, draw_intent
from aratlive.simulation.figure.rotations import MIRROR, Y, Z
from aratlive.simulation.figure.timeline import RATE_HZ
from aratlive.simulation.figure.truth import Truth


@dataclass(frozen=True)
class Performance:
    patient: Patient
    item_name: str
    side: Side
    seed: int
    events: tuple[str, ...]  # the behaviours that were scripted; `truth` says what came of them
    pose_m: Floats  # frames x 33 x 3, MediaPipe's order
    hand_m: Floats  # frames x 21 x 3, of the tested hand
    other_hand_m: Floats
    object_m: Floats | None  # frames x 3, its centre; None for gross items
    object_up: Floats | None
    object_held: Mask | None
    look_at_m: dict[str, Floats]  # for the ipsilateral, top and contralateral cameras
    truth: Truth
    motion: Motion  # for rendering; always a right arm's

    @property
    def times_s(self) -> Floats:
        return np.arange(len(self.pose_m)) / RATE_HZ

    @property
    def flip(self) -> Floats:
        """Multiplies a point of `motion` into the world."""
        return _flip(self.side)


def perform(
    patient: Patient,
    item_name: str,
    side: Side,
    seed: int,
    behaviour: str | None = None,
    rest_s: float | None = None,
    longest_s: float = LONGEST_FAILURE_S,
) -> Performance:
    """With `rest_s`, the hand returns all the way and rests that long at each end. A patient who fails begins
    no further try after `longest_s`."""
    if rest_s is not None and not 0.1 <= rest_s <= 60:
        raise InputError(f"The rest must last from 0.1 to 60 s, not {rest_s} s.")
    rng = np.random.default_rng([seed, zlib.crc32(f"{item_name} {patient.severity:.6f}".encode())])
    body = load_body(patient.body_id)
    layout = lay_out(item_name, body, rng)
    intent = draw_intent(patient, item_name, behaviour, longest_s, rng)
    script = None if layout.thing is None else ObjectScript(body, layout, intent, rng)
    line = script.write() if script else write_gross(body, layout, HEAD_TARGETS[item_name], intent, rng)
    clock_s = script_clock(line, intent, rest_s, rng)
    motion = animate(body, layout, line, clock_s, intent.impairments, rng)
    if script:
        motion = move_thing(motion, line, clock_s, script.thing_rotation)
    did, flip, thing = Kinematics(motion), _flip(side), motion.thing
    return Performance(
        patient=patient,
        item_name=item_name,
        side=side,
        seed=seed,
        events=tuple(sorted(intent.events)),
        pose_m=_pose_m(did)[:, MIRRORED if side is Side.LEFT else slice(None)] * flip,
        hand_m=did.hand_m * flip,
        other_hand_m=did.other_hand_m * flip,
        object_m=thing.centre_m * flip if thing else None,
        object_up=thing.rotation[..., Z] * flip if thing else None,
        object_held=thing.held if thing else None,
        look_at_m={view: point_m * flip for view, point_m in _look_at_m(motion).items()},
        truth=ObjectJudge(did, side).judge() if script else judge_gross(did, HEAD_TARGETS[item_name]),
        motion=motion,
    )


def _flip(side: Side) -> Floats:
    return MIRROR if side is Side.LEFT else np.ones(3)


def _pose_m(did: Kinematics) -> Floats:
    motion, knuckles = did.motion, [17, 5, 3]
    pose_m = np.empty((did.frames, BODY_POINTS, 3))
    pose_m[:, :11] = motion.trunk.head_points_m(did.body.face_m)
    pose_m[:, 11:17:2], pose_m[:, 12:17:2] = motion.other_arm.joints_m * MIRROR, motion.arm.joints_m
    pose_m[:, 17:23:2], pose_m[:, 18:23:2] = did.other_hand_m[:, knuckles], did.hand_m[:, knuckles]
    pose_m[:, 23:] = motion.layout.seat_m + did.body.legs_m
    return pose_m


def _look_at_m(motion: Motion) -> dict[str, Floats]:
    """These depend on the set-up alone, so that a camera's aim gives nothing away."""
    layout, body = motion.layout, motion.trunk.body
    seat_y_m, head_z_m = layout.seat_m[Y], layout.seat_m[Z] + body.head_centre_m[Z]
    if layout.thing is None:
        wide_m, close_m = [0, seat_y_m + 0.12, head_z_m - 0.27], [0.08, seat_y_m + 0.12, head_z_m - 0.24]
    else:
        wide_m, close_m = (
            [0, 0, 0.95],
            [0.12, 0.07, 1.01 + 0.9 * layout.thing.half_m[Z] * (layout.shelf_edge_m is not None)],
        )
    top_m = np.array([0, wide_m[Y], 0.75])
    return {"ipsilateral": np.array(wide_m), "top": top_m, "contralateral": np.array(close_m)}
