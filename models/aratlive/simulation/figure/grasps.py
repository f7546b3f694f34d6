"""Closes the hand on an object by least squares, within the joints' limits.

In the object's frame the thumb presses on the -x side and the fingers on the +x side.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from aratlive.models.arrays import Floats, lengths
from aratlive.simulation.figure import hand
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.hand import INDEX, LITTLE, MIDDLE, PALM_CENTRE, RING, SIDES, THUMB
from aratlive.simulation.figure.kit import Thing
from aratlive.simulation.figure.rotations import X, Y, Z, attitude, inverse


@dataclass(frozen=True)
class Style:
    near: int  # the row of `hand.skin_points_m` on the -x side
    far: tuple[int, ...]  # those on the +x side; the first is exactly opposite
    clear: tuple[int, ...]  # digits whose pads keep off the object
    shape_deg: Floats  # what the hand would like to be
    attitude_deg: tuple[float, float, float]  # likewise; yaw is relative to the object


@dataclass(frozen=True)
class Grasp:
    shape_deg: Floats
    attitude_deg: Floats  # of the hand, in the object's frame
    grip_m: Floats  # the object's centre, in the hand's frame

    @property
    def rotation(self) -> Floats:
        return attitude(*self.attitude_deg)


def pad_grasp(thing: Thing, finger: int) -> Style:
    """The thumb's pad against the fingers' pads."""
    thumb_deg = (25, 45, -95, 12, 12)
    if thing.is_pinched:
        shape_deg = hand.hand_shape(thumb_deg, (8, 14, 8), fan=1.4)
        shape_deg[finger, [1, 3, 4]] = 50, 42, 20
        others = tuple(digit for digit in range(INDEX, LITTLE + 1) if digit != finger)
        return Style(THUMB, (finger,), others, shape_deg, (-55, -8, 12))
    width_m = thing.size_m[X]
    fingers = (MIDDLE, INDEX, RING) if width_m > 0.045 else (INDEX, MIDDLE) if width_m > 0.02 else (INDEX,)
    curl = float(np.interp(width_m, [0.01, 0.1], [1, 0.45]))
    shape_deg = hand.hand_shape(thumb_deg, (38 * curl, 42 * curl, 22 * curl))
    if thing.is_tall:
        shape_deg = hand.hand_shape(thumb_deg, (40 * curl, 45, 22), fan=0.5)
        return Style(THUMB, fingers if width_m > 0.02 else (INDEX, MIDDLE), (), shape_deg, (-45, 0, 78))
    # The wrist stays low behind a large block, instead of arching over it.
    pitch_deg = float(np.interp(width_m, [0.04, 0.1], [-6, 16]))
    return Style(
        THUMB, fingers[:1] if thing.kind == "washer" else fingers, (), shape_deg, (-45, pitch_deg, 14)
    )


def lateral_grasp(thing: Thing, finger: int) -> Style:
    """The thumb's pad against the side of a curled finger."""
    shape_deg = hand.hand_shape((25, 28, -75, 15, 15), (50, 70, 35), fan=0)
    shape_deg[INDEX:finger, [1, 3, 4]] = 0, 14, 8
    return Style(THUMB, (SIDES + finger,), (), shape_deg, (-10, 0, 65) if thing.is_tall else (-10, -10, 18))


def palmar_grasp(thing: Thing) -> Style:
    """The fingers rake the object against the palm, and the thumb takes no part."""
    shape_deg = hand.hand_shape((55, 5, -55, 0, 0), (35, 55, 30))
    return Style(
        PALM_CENTRE,
        (MIDDLE, INDEX, RING),
        (THUMB,),
        shape_deg,
        (-85, 0 if thing.is_tall else 8, 75 * thing.is_tall),
    )


def proper_grasp(thing: Thing) -> Style:
    return lateral_grasp(thing, INDEX) if thing.kind == "stone" else pad_grasp(thing, thing.finger)


def improper_grasp(thing: Thing) -> Style:
    if thing.kind == "stone":
        return pad_grasp(thing, INDEX)
    return palmar_grasp(thing) if thing.size_m[X] > 0.045 else lateral_grasp(thing, thing.finger)


def close_hand(
    body: Body, thing: Thing, style: Style, tilt_deg: Floats, held_as: Grasp | None = None
) -> Grasp:
    """`tilt_deg` adds to the style's attitude. With `held_as`, adapts that grasp to the shelf's edge."""
    liked_deg = np.array(style.attitude_deg) + tilt_deg
    if held_as is None:
        skin_m = hand.skin_points_m(body, *hand.pose_fingers(body, style.shape_deg))
        start = Grasp(style.shape_deg, liked_deg, skin_m[[style.near, style.far[0]]].mean(axis=0))
    else:
        start = held_as
    contacts = [style.near, *style.far]
    aims_m = np.zeros((len(contacts), 3))
    aims_m[:, X] = thing.half_m[X] * np.array([-1, *[1] * len(style.far)])
    aims_m[:, Z] = max(thing.half_m[Z] - 0.025, 0) if thing.is_box else 0.01 * thing.is_tall
    firmness = np.full((len(contacts), 3), 0.4 if thing.size_m[X] < 0.02 else 0.2)
    firmness[2:] = 0.04
    firmness[:, X] = np.maximum(firmness[:, X], 0.5 * thing.is_box)
    if style.near == PALM_CENTRE:
        firmness *= 0.15
    # Millimetres of error that a degree away from the liked angle is worth.
    stiffness = np.array([*[0.035] * 25, 0.03, 0.22, 0.22]) / 1000
    liked = np.concatenate([start.shape_deg.ravel(), liked_deg])

    def residuals_m(unknowns: Floats) -> Floats:
        joints_m, frames = hand.pose_fingers(body, unknowns[:, :25].reshape(-1, 5, 5))
        rotation = attitude(*unknowns[:, 25:28].T)
        centres_m, radii_m = hand.flesh(body, joints_m)
        points_m = np.concatenate([hand.skin_points_m(body, joints_m, frames), centres_m], axis=1)
        points_m = (points_m - unknowns[:, None, 28:] / 1000) @ inverse(rotation)
        gaps_m = thing.gap_m(points_m)
        centres_m = points_m[:, PALM_CENTRE + 1 :]
        sunk_m = radii_m - centres_m[..., Z] - thing.half_m[Z]
        if held_as is not None:
            ahead = rotation[:, None, :2, Y]
            over_m = (centres_m[..., :2] * ahead).sum(axis=-1) + max(thing.half_m[Y], 0.035) + 0.025
            sunk_m = np.minimum(sunk_m, over_m + radii_m)
        errors_m = [
            gaps_m[:, contacts],
            ((points_m[:, contacts] - aims_m) * firmness).reshape(len(unknowns), -1),
            0.5 * np.maximum(0.032 - gaps_m[:, list(style.clear)], 0),
            0.6 * np.maximum(0.85 * radii_m - gaps_m[:, PALM_CENTRE + 1 :], 0),
            np.maximum(sunk_m, 0),
            (unknowns[:, :28] - liked) * stiffness,
        ]
        return np.concatenate(errors_m, axis=1)

    free = np.full(6, np.inf)
    solved = _least_squares(
        residuals_m,
        np.concatenate([start.shape_deg.ravel(), start.attitude_deg, 1000 * start.grip_m]),
        np.concatenate([hand.LOWEST.ravel(), -free]),
        np.concatenate([hand.HIGHEST.ravel(), free]),
    )
    return Grasp(solved[:25].reshape(5, 5), solved[25:28], solved[28:] / 1000)


def _least_squares(residuals: Callable[[Floats], Floats], start: Floats, low: Floats, high: Floats) -> Floats:
    """Levenberg-Marquardt within bounds. Derivatives, and several dampings, are each one batch."""
    best, nudge, identity = np.clip(start, low, high), 0.05, np.eye(len(start))
    dampings = np.logspace(-9.5, -5, 6)[:, None, None] * identity
    for _ in range(25):
        errors = residuals(np.vstack([best, best + nudge * identity]))
        jacobian = (errors[1:] - errors[0]) / nudge
        slope = jacobian @ errors[0]
        moving = ~(((best <= low) & (slope > 0)) | ((best >= high) & (slope < 0)))
        jacobian = jacobian * moving[:, None]
        steps = np.linalg.solve(jacobian @ jacobian.T + dampings, (slope * moving)[None, :, None])[..., 0]
        tries = np.clip(best - steps, low, high)
        costs, cost = (residuals(tries) ** 2).sum(axis=1), errors[0] @ errors[0]
        if costs.min() < cost:
            best = tries[costs.argmin()]
        if costs.min() > 0.995 * cost:
            break
    return best


def opened(body: Body, grasp: Grasp, finger: int, margin_m: float) -> Grasp:
    """The same hand with its aperture wider by the margin, or as wide as it goes."""
    shares = np.linspace(0, 1, 21)
    change_deg = hand.WIDE - grasp.shape_deg
    tips_m = hand.pose_fingers(body, grasp.shape_deg + shares[:, None, None] * change_deg)[0][:, 4::4]
    apertures_m = np.maximum.accumulate(lengths(tips_m[:, finger] - tips_m[:, THUMB]))
    share = np.interp(apertures_m[0] + margin_m, apertures_m, shares)
    return replace(grasp, shape_deg=grasp.shape_deg + share * change_deg)


def pressed(body: Body, thing: Thing, shape_deg: Floats) -> Grasp:
    """A hand that does not open, with the backs of its fingers against the object's -y side."""
    attitude_deg = np.array([0.0, -5, 60 if thing.is_tall else 10])
    centres_m, radii_m = hand.flesh(body, hand.pose_fingers(body, shape_deg)[0])
    centres_m = centres_m @ attitude(*attitude_deg).T
    front = centres_m[:, Y].argmax()
    centre_m = centres_m[front] + [0, radii_m[front] + thing.half_m[Y], 0]
    centre_m[Z] = min(centre_m[Z], (centres_m[:, Z] - radii_m).min() + thing.half_m[Z])
    return Grasp(shape_deg, attitude_deg, centre_m @ attitude(*attitude_deg))
