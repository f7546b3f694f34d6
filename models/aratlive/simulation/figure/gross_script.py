"""The movements of the three gross items: from the lap to the head."""

from dataclasses import replace

import numpy as np

from aratlive.models.arrays import Floats, unit
from aratlive.simulation.figure import hand, skeleton
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.kit import Layout
from aratlive.simulation.figure.patient import FAILURES, Intent
from aratlive.simulation.figure.rotations import attitude, frame
from aratlive.simulation.figure.skeleton import Trunk
from aratlive.simulation.figure.timeline import RotationTrack, Timeline, Track

LAP_POLE = np.array([0.35, -0.6, -0.6])
_MISSES = {"mouth": "chin", "crown": "forehead", "occiput": "neck"}
# For each site: the way that the fingers point, the way that the skin faces, and the elbow's pole.
_APPROACHES = {
    "mouth": ((-0.7, -0.1, 0.65), (0, 1, -0.2), (0.3, 0.3, -1)),
    "chin": ((-0.3, -0.35, 0.9), (0, 0.85, -0.5), (0.3, 0.3, -1)),
    "forehead": ((-0.9, 0, 0.45), (0.1, 1, 0.35), (0.7, 0.6, -0.5)),
    "crown": ((-1, -0.35, 0.1), (0.15, 0, 1), (1, 0.55, -0.1)),
    "occiput": ((-1, -0.2, 0.15), (0.2, -1, 0.15), (1, 0.45, 0.1)),
    "neck": ((-0.85, -0.35, -0.35), (0.35, -0.9, -0.1), (1, 0.7, 0.1)),
}


def rest_on_lap(body: Body, layout: Layout, rng: np.random.Generator) -> tuple[Floats, Floats]:
    offset_m = np.array([rng.uniform(0, 0.02), rng.uniform(-0.08, -0.05), 0.03])
    return layout.seat_m + body.lap_m + offset_m, attitude(rng.uniform(0, 20), -6, 5)


def write_gross(body: Body, layout: Layout, site: str, intent: Intent, rng: np.random.Generator) -> Timeline:
    events, impaired = intent.events, intent.impairments
    rest_m, rest = rest_on_lap(body, layout, rng)
    joints_m = skeleton.reach(body, layout.seat_m + body.arm_m[1:2], rest_m[None], LAP_POLE, 0)
    wrist_deg = Track(skeleton.wrist_angles_deg(skeleton.limb_frames(joints_m)[1], rest)[0])
    curl = min(impaired.poor_opening, 1)
    line = Timeline(
        goal_m=Track(rest_m),
        grip_m=Track(np.zeros(3)),
        hand=RotationTrack(rest),
        shape_deg=Track(hand.CUPPED + 0.5 * curl * (hand.CURLED - hand.CUPPED)),
        pole=Track(LAP_POLE),
        wrist_deg=wrist_deg,
        head_deg=Track(rng.normal([0, 2, 0], [4, 3, 2])),
    )
    if "no-movement" in events:
        line.now_s = line.over_s = max(rng.uniform(1.5, 3), intent.persistence_s)
        return line
    if "second-try" in events and not events & FAILURES:
        _try(line, body, layout, site, replace(intent, events=frozenset(["stop-short"])), rng)
        line.now_s += rng.uniform(0.8, 2.0)
    _try(line, body, layout, site, intent, rng)
    try_s = line.over_s
    while intent.tries_again(line.now_s, try_s):
        line.now_s += rng.uniform(0.8, 4.0)
        _try(line, body, layout, site, intent, rng)
    return line


def _try(
    line: Timeline, body: Body, layout: Layout, site: str, intent: Intent, rng: np.random.Generator
) -> None:
    """From the lap, and back to it."""
    events, impaired, start_s = intent.events, intent.impairments, line.now_s
    pace = intent.pace * (1 + 3.2 * impaired.slowness**1.3 + 0.5 * impaired.submovements)
    rest_m, wrist_deg, curl = line.goal_m.first, line.wrist_deg, min(impaired.poor_opening, 1)
    assert wrist_deg is not None
    overhead = site != "mouth"
    duration_s = pace * (rng.uniform(1.4, 2.0) if overhead else rng.uniform(1.1, 1.5))
    lean_deg = rng.uniform(-1, 2) + 16 * impaired.trunk_lean
    line.trunk_deg.to(
        [rng.normal(0, 2), lean_deg, -rng.uniform(0, 2) - 5 * impaired.shoulder_hike], start_s, duration_s
    )
    bend_deg = rng.uniform(26, 40) if "head-bend" in events else rng.uniform(-2, 5) + 8 * impaired.stiff_elbow
    line.head_deg.by(
        [-0.15 * bend_deg, bend_deg, 0.2 * bend_deg], start_s + 0.3 * duration_s, 0.65 * duration_s
    )
    hike_m = (rng.uniform(0.02, 0.035) if overhead else rng.uniform(0, 0.01)) + 0.055 * impaired.shoulder_hike
    line.girdle_m.to(
        [hike_m, -0.01 if site == "occiput" else 0.01], start_s + 0.1 * duration_s, 0.8 * duration_s
    )

    site = _MISSES[site] if "wrong-place" in events else site
    pole = np.array(_APPROACHES[site][2]) + rng.normal(0, 0.08, 3)
    if not overhead:
        pole += impaired.abduction * np.array([1.2, -0.65, 1.45])
    trunk = skeleton.pose_trunk(body, layout.seat_m, line.trunk_deg.last[None], line.head_deg.last[None])
    shoulder_m = trunk.shoulder(*line.girdle_m.last[:, None])[0]
    shape_deg = hand.CUPPED + (0.35 * curl + rng.uniform(0, 0.2)) * (hand.CURLED - hand.CUPPED)
    wrist_m, angles_deg = _touch(trunk, shoulder_m, site, shape_deg, pole, "back-of-hand" in events, rng)

    # The wrist swings forward and out, so that the hand passes the chest and comes round the head.
    swing_m = np.array([0.1, 0.13, 0.03] if overhead else [0.02, 0.05, 0]) * rng.uniform(0.75, 1.2, 3)
    share = 1.0
    if "stop-short" in events:
        share = rng.uniform(0.2, 0.72 if overhead else 0.65)
        wrist_m = rest_m + share * (wrist_m - rest_m) + swing_m * np.sin(np.pi * share) ** 0.5
        swing_m, duration_s = 0.25 * share * swing_m, duration_s * (0.45 + 0.4 * share)
    # On its way to the back of the head it also goes over the shoulder, not through it.
    over_m = np.array([0.04, 0.08, 0.11 if site == "occiput" else 0.05]) * (share == 1)
    over_m *= site in ("occiput", "neck")
    line.goal_m.swell(over_m, start_s + 0.3 * duration_s, 0.7 * duration_s)
    _travel(line, wrist_m, swing_m, duration_s)
    line.pole.by(share**2 * (pole - LAP_POLE), start_s + 0.1 * duration_s, 0.8 * duration_s)
    wrist_deg.by(share * (angles_deg - wrist_deg.last), start_s + 0.1 * duration_s, 0.8 * duration_s)
    line.shape_deg.to(shape_deg, start_s, duration_s)
    if "other-hand" in events:
        line.help.to(1, start_s, 0.4 * duration_s)
    line.timed_s = duration_s
    line.now_s += rng.uniform(0.35, 0.8)
    line.over_s = line.now_s

    duration_s = min(duration_s, 2.2)
    for track in (
        line.pole,
        wrist_deg,
        line.shape_deg,
        line.trunk_deg,
        line.head_deg,
        line.girdle_m,
        line.help,
    ):
        track.to(track.first, line.now_s + 0.1 * duration_s, 0.9 * duration_s)
    line.goal_m.swell(over_m, line.now_s, 0.7 * duration_s)
    _travel(line, rest_m, swing_m, duration_s)


def _travel(line: Timeline, wrist_m: Floats, swing_m: Floats, duration_s: float) -> None:
    line.goal_m.to(wrist_m, line.now_s + 0.04 * duration_s, 0.9 * duration_s)
    line.goal_m.swell(swing_m, line.now_s, duration_s)
    line.unsteadiness.to(1, line.now_s, 0.3 * duration_s)
    line.unsteadiness.to(0, line.now_s + 0.7 * duration_s, 0.3 * duration_s)
    line.now_s += duration_s


def _touch(
    trunk: Trunk,
    shoulder_m: Floats,
    site: str,
    shape_deg: Floats,
    pole: Floats,
    back: bool,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The wrist's place and angles that lay the hand on this site without sinking into the head."""
    body = trunk.body
    fingers, outward = (trunk.head[0] @ unit(np.array(way, float)) for way in _APPROACHES[site][:2])
    back_of_hand = -outward if back else outward
    wanted = frame(fingers + rng.normal(0, 0.08, 3), np.cross(fingers, back_of_hand))
    joints_m = hand.pose_fingers(body, shape_deg)[0]
    # People cover the mouth with their fingers, and the skull with more of the palm.
    along = {"mouth": rng.uniform(0.65, 0.95), "chin": 1.0, "neck": 0.75}.get(site, rng.uniform(-0.1, 0.4))
    grip_m = joints_m[9] + along * (joints_m[12] - joints_m[9])
    goal_m = trunk.head_points_m(body.head_site_m(site)[None])[:, 0] + 0.01 * outward
    goal_m += np.cross(outward, rng.normal(0, 0.004, 3))
    centres_m, radii_m = hand.flesh(body, joints_m)
    standoff_m = 0.0
    for _ in range(4):
        arm_m, rotation = skeleton.place_hand(
            body, shoulder_m, goal_m + standoff_m * outward, grip_m, wanted[None], pole, 0
        )
        points_m = trunk.to_unmoved_head_m(arm_m[:, 2:] + centres_m @ rotation[0].T)
        standoff_m = np.clip(standoff_m - (body.head_gap_m(points_m) - radii_m).min(), -0.03, 0.03)
    return arm_m[0, 2], skeleton.wrist_angles_deg(skeleton.limb_frames(arm_m)[1], rotation)[0]
