"""Plays a timeline on a body: timing faults, reach, collisions, the other arm and the object."""

from dataclasses import dataclass, replace

import numpy as np

from aratlive.models.arrays import Floats, Mask, lengths, unit
from aratlive.simulation.figure import hand, skeleton
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.gross_script import LAP_POLE, rest_on_lap
from aratlive.simulation.figure.kit import SHELF_TOP_M, TABLE_TOP_M, Layout
from aratlive.simulation.figure.object_script import ELBOW_FLOOR_M, elbow_pole, rest_on_table
from aratlive.simulation.figure.patient import LONGEST_FAILURE_S, Impairments, Intent
from aratlive.simulation.figure.rotations import MIRROR, X, Y, Z, about, attitude, heading_deg, part_of, turn
from aratlive.simulation.figure.skeleton import Arm, Trunk
from aratlive.simulation.figure.timeline import RATE_HZ, Timeline, envelope, smooth_noise

_GRAVITY_M_S2 = 9.81
_MOST_LEAN_DEG = 22.0


@dataclass(frozen=True)
class ThingMotion:
    centre_m: Floats
    rotation: Floats
    held: Mask


@dataclass(frozen=True)
class Motion:
    """A trial as a right arm performs it. Left-arm trials are its mirror image."""

    layout: Layout
    trunk: Trunk
    arm: Arm
    other_arm: Arm  # in the mirror, where it too is a right arm
    grip_m: Floats  # the point in the hand where the object belongs
    support: Floats  # from 0 to 1, when a therapist's hand holds the elbow
    thing: ThingMotion | None


def script_clock(line: Timeline, intent: Intent, rest_s: float | None, rng: np.random.Generator) -> Floats:
    """The script's time at each frame. A clock that races and stalls breaks a movement into submovements."""
    before_s = rng.uniform(0.4, 0.8) if rest_s is None else rest_s
    jerkiness = intent.impairments.submovements
    hurry = max(line.over_s / (LONGEST_FAILURE_S - 2), 1)
    if intent.completion_s and line.timed_s:
        hurry = line.timed_s / intent.completion_s
    end_s = line.over_s + 0.8 * hurry if rest_s is None else line.now_s + rest_s * hurry
    times_s = np.arange(-round(before_s * RATE_HZ), round(end_s / hurry * RATE_HZ)) / RATE_HZ
    rates = 1 + min(1.1 * jerkiness, 0.97) * np.tanh(1.3 * smooth_noise(rng, times_s, (1.4, 3.2), 1)[:, 0])
    steps_s = np.where(times_s > 0, rates / rates[times_s > 0].mean() * hurry / RATE_HZ, 0)
    clock_s: Floats = np.minimum(times_s, 0) + np.cumsum(steps_s)
    return clock_s


def animate(
    body: Body,
    layout: Layout,
    line: Timeline,
    clock_s: Floats,
    impaired: Impairments,
    rng: np.random.Generator,
) -> Motion:
    """Everything but the object, which `move_thing` adds."""
    times_s = np.arange(len(clock_s)) / RATE_HZ
    unsteady = line.unsteadiness.at(clock_s)[:, None]
    tremor = impaired.tremor * unsteady * smooth_noise(rng, times_s, (3.5, 6), 4)
    wander_m = (0.0015 + 0.008 * impaired.submovements) * unsteady * smooth_noise(rng, times_s, (0.4, 1.6), 3)
    goal_m = line.goal_m.at(clock_s) + wander_m + 0.003 * tremor[:, :3]
    grip_m, pole, girdle_m = line.grip_m.at(clock_s), line.pole.at(clock_s), line.girdle_m.at(clock_s)
    wanted = line.hand.at(clock_s) @ about(Y, 2.5 * tremor[:, 3])
    shape_deg = np.clip(line.shape_deg.at(clock_s), hand.LOWEST, hand.HIGHEST)

    sway_deg = smooth_noise(rng, times_s, (0.1, 0.4), 6)
    trunk_deg = line.trunk_deg.at(clock_s) + 0.15 * sway_deg[:, :3]
    head_deg = line.head_deg.at(clock_s) + (0.8 if layout.thing else 0.2) * sway_deg[:, 3:]
    if layout.thing is not None:
        wrist_m = goal_m - turn(wanted, grip_m)
        least_deg = rng.uniform(15, 30) + 75 * min(impaired.stiff_elbow, 1)
        extra_deg = _lean_to_reach_deg(body, layout, trunk_deg, girdle_m, wrist_m, least_deg)
        extra_deg -= _room_to_lift_deg(body, layout, trunk_deg[:, 1] + extra_deg, wrist_m)
        trunk_deg[:, 1] += extra_deg
        head_deg[:, 1] -= 0.6 * extra_deg
    trunk = skeleton.pose_trunk(body, layout.seat_m, trunk_deg, head_deg)
    shoulder_m, girdle = trunk.shoulder(*girdle_m.T)

    def solve(goal_m: Floats) -> Arm:
        if line.wrist_deg is None:
            joints_m, rotation = skeleton.place_hand(
                body, shoulder_m, goal_m, grip_m, wanted, pole, ELBOW_FLOOR_M
            )
        else:
            joints_m = skeleton.reach(body, shoulder_m, goal_m, pole, 0)
            rotation = skeleton.hand_on(skeleton.limb_frames(joints_m)[1], line.wrist_deg.at(clock_s))
        return Arm(joints_m, girdle, rotation, shape_deg)

    arm = solve(goal_m)
    centres_m, radii_m = hand.flesh(body, arm.hand_joints_m(body))
    if layout.thing is None:
        arm = solve(goal_m + _out_of_head_m(trunk, centres_m, radii_m))
    else:
        carried = _during(clock_s, line.holds_s)
        arm = solve(goal_m + _out_of_furniture_m(layout, centres_m, radii_m, goal_m, carried))
    other_arm = _other_arm(trunk.in_mirror(), layout, arm, line.help.at(clock_s), rng)
    grip_m = arm.joints_m[:, 2] + turn(arm.hand, grip_m)
    return Motion(layout, trunk, arm, other_arm, grip_m, line.support.at(clock_s), None)


def _lean_to_reach_deg(
    body: Body, layout: Layout, trunk_deg: Floats, girdle_m: Floats, wrist_m: Floats, least_flexion_deg: float
) -> Floats:
    """The further lean that brings the wrist within reach of an elbow that straightens only so far."""
    extras_deg = np.arange(0.0, 36, 2.5)
    distances_m = np.empty((len(wrist_m), len(extras_deg)))
    upright = skeleton.pose_trunk(body, layout.seat_m, trunk_deg, np.zeros_like(trunk_deg))
    pivot_m = layout.seat_m + body.pivots_m[0]
    shoulder_m = upright.shoulder(*girdle_m.T)[0] - pivot_m
    for column, rotation in enumerate(about(X, -extras_deg)):
        distances_m[:, column] = lengths(shoulder_m @ rotation.T + pivot_m - wrist_m)

    def needed_deg(span_m: float) -> Floats:
        # Each step of lean counts by the share of it that is spent out of reach.
        gains_m = np.maximum(-np.diff(distances_m, axis=1), 1e-6)
        shares = np.clip((np.minimum.accumulate(distances_m, axis=1)[:, :-1] - span_m) / gains_m, 0, 1)
        lean_deg: Floats = shares.sum(axis=1) * extras_deg[1]
        return lean_deg

    stiff_deg = needed_deg(max(skeleton.span_m(body, least_flexion_deg), distances_m[0, 0]))
    stiff_deg = np.minimum(stiff_deg, np.maximum(_MOST_LEAN_DEG - trunk_deg[:, 1], 0))
    return envelope(np.maximum(stiff_deg, needed_deg(skeleton.span_m(body, 15))), 8)


def _room_to_lift_deg(body: Body, layout: Layout, lean_deg: Floats, wrist_m: Floats) -> Floats:
    """How much of a lean must be given up for the hand to pass in front of the shoulder."""
    shoulder_m = layout.seat_m + body.arm_m[1]
    m_per_deg = np.radians(body.arm_m[1, Z] - body.pivots_m[0, Z])
    level = np.clip(1.6 - np.abs(wrist_m[:, Z] - shoulder_m[Z]) / 0.11, 0, 1)
    most_deg = np.maximum(wrist_m[:, Y] - shoulder_m[Y] - 0.24, 0) / m_per_deg
    return envelope(level * np.maximum(lean_deg - most_deg, 0), 7)


def _out_of_furniture_m(
    layout: Layout, centres_m: Floats, radii_m: Floats, thing_m: Floats, carried: Mask
) -> Floats:
    """The shift that keeps the hand, and what it carries, above the table and outside the shelf."""
    assert layout.thing is not None
    underside_m = centres_m[..., Z] - radii_m
    shift_m = np.zeros_like(thing_m)
    sunk_m = np.where(centres_m[..., Y] + radii_m > 0, TABLE_TOP_M - 0.002 - underside_m, 0)
    shift_m[:, Z] = envelope(np.maximum(sunk_m.max(axis=1), 0), 2)
    if layout.shelf_edge_m is not None:
        half_m = layout.thing.half_m
        beyond_m = (
            np.c_[centres_m[..., Y] + radii_m, (thing_m[:, Y] + 1.2 * half_m[Y]) * carried]
            - layout.shelf_edge_m
        )
        below_m = SHELF_TOP_M - 0.002 - np.c_[underside_m, thing_m[:, Z] - half_m[Z]]
        # Well below the board there is room again; the fade keeps the shift continuous.
        depth_m = np.minimum(beyond_m, below_m) * np.clip((0.3 - below_m) / 0.15, 0, 1)
        back_m = np.where(below_m > 0.02, depth_m, 0)
        shift_m[:, Y] -= envelope(np.maximum(back_m.max(axis=1), 0), 4)
        shift_m[:, Z] += envelope(np.clip(depth_m.max(axis=1), 0, 0.02), 3)
    return shift_m


def _out_of_head_m(trunk: Trunk, centres_m: Floats, radii_m: Floats) -> Floats:
    gaps_m = trunk.body.head_gap_m(trunk.to_unmoved_head_m(centres_m)) - radii_m
    outward = unit(centres_m.mean(axis=1) - trunk.head_points_m(trunk.body.head_centre_m[None])[:, 0])
    return outward * envelope(np.maximum(-0.003 - gaps_m.min(axis=1), 0), 3)[:, None]


def _other_arm(trunk: Trunk, layout: Layout, tested: Arm, helping: Floats, rng: np.random.Generator) -> Arm:
    """At rest, or bringing its palm to the tested forearm."""
    body, share = trunk.body, helping[:, None]
    layout = replace(layout, seat_m=trunk.seat_m)
    shape_deg = hand.FLAT + rng.uniform(0, 0.3) * (hand.CURLED - hand.FLAT)
    if layout.thing is None:
        (rest_m, rest), pole, floor_m = rest_on_lap(body, layout, rng), LAP_POLE, 0.0
    else:
        (rest_m, rest), pole, floor_m = (
            rest_on_table(body, layout, shape_deg, rng),
            elbow_pole(15),
            ELBOW_FLOOR_M,
        )
    grip_m = body.knuckles_m[2] - [0, 0.015, 0.045]
    along = 0.85 if layout.thing else 0.45
    forearm_m = (along * tested.joints_m[:, 2] + (1 - along) * tested.joints_m[:, 1]) * MIRROR
    goal_m = (1 - share) * (rest_m + rest @ grip_m) + share * forearm_m
    goal_m[:, Z] += 0.25 * helping * (1 - helping)
    if layout.thing is not None:
        goal_m[:, Z] = np.maximum(goal_m[:, Z], TABLE_TOP_M - 0.05 + 0.11 * helping)
    wanted = part_of(attitude(55, 10, 60) @ rest.T, helping) @ rest
    shoulder_m, girdle = trunk.shoulder(0 * helping, 0.035 * helping)
    poles = (1 - share) * pole + share * np.array([0.5, 0.2, -1])
    joints_m, rotation = skeleton.place_hand(body, shoulder_m, goal_m, grip_m, wanted, poles, floor_m)
    return Arm(joints_m, girdle, rotation, shape_deg + share[..., None] * (hand.RELAXED - shape_deg))


def _during(clock_s: Floats, spans_s: list[tuple[float, float]]) -> Mask:
    inside = np.zeros(len(clock_s), bool)
    for start_s, end_s in spans_s:
        inside |= (clock_s >= start_s) & (clock_s < end_s)
    return inside


def move_thing(motion: Motion, line: Timeline, clock_s: Floats, first_rotation: Floats) -> Motion:
    """The object goes with the hand while held, slides while pushed, and otherwise falls to rest."""
    layout = motion.layout
    held, pushed = _during(clock_s, line.holds_s), _during(clock_s, line.pushes_s)
    in_hand = motion.arm.hand @ line.thing_in_hand.at(clock_s)
    centres_m, rotations = np.empty_like(motion.grip_m), np.empty_like(in_hand)
    centre_m, rotation, fall_m_s = np.array(layout.start_m), first_rotation, 0.0
    slack_m, slack = np.zeros(3), np.eye(3)
    for index in range(len(clock_s)):
        if held[index]:
            if not held[index - 1]:
                slack_m, slack = centre_m - motion.grip_m[index], in_hand[index].T @ rotation
            # Whatever the closing hand missed by is taken up as the object settles into the grip.
            slack_m, fall_m_s = 0.85 * slack_m, 0.0
            centre_m, rotation = motion.grip_m[index] + slack_m, in_hand[index] @ slack
        elif pushed[index]:
            centre_m = centre_m + (motion.grip_m[index] - motion.grip_m[index - 1]) * [1, 1, 0]
        elif centre_m[Z] != (floor_m := layout.support_m(centre_m)):
            fall_m_s += _GRAVITY_M_S2 / RATE_HZ
            centre_m = np.array([*centre_m[:2], max(centre_m[Z] - fall_m_s / RATE_HZ, floor_m)])
            if centre_m[Z] == floor_m:
                rotation = about(Z, heading_deg(rotation[:, Y]))
        centres_m[index], rotations[index] = centre_m, rotation
    return replace(motion, thing=ThingMotion(centres_m, rotations, held))
