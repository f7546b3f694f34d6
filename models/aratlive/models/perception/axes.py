"""Which way is up, and which way the patient faces. A calibration's own axes are arbitrary."""

import math
from collections.abc import Mapping

import numpy as np

from aratlive.models.arrays import Floats, unit
from aratlive.models.perception.landmarks import PALM, SHOULDERS, WRIST, Body, Hand
from aratlive.models.perception.pose import PatientAxes
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.vocabulary import Side

# How far from level each cue is expected to be, in degrees.
_CAMERA_ROLL, _TRUNK_TILT, _SHOULDER_SLOPE, _OVERHEAD_TILT, _CAMERA_PITCH = 3, 9, 9, 15, 15
_UNKNOWN_PITCH = 30
_LEVEL_CAMERA_COSINE = math.cos(math.radians(15))


def estimate_axes(setup: TrialSetup, bodies: Mapping[int, Body]) -> PatientAxes:
    """Up is the direction most nearly at right angles to everything that should be level."""
    level: list[tuple[Floats, float]] = []
    trunk: Floats = np.zeros(3)
    to_left: Floats = np.zeros(3)
    for view, body in bodies.items():
        rotation = setup.cameras[view].rotation
        shoulders = unit(body.shape_m[SHOULDERS[0]] - body.shape_m[SHOULDERS[1]]) @ rotation
        trunk, to_left = trunk + body.trunk_direction @ rotation, to_left + shoulders
        level.append((shoulders, _SHOULDER_SLOPE))
        if body.seen_from_above:
            level += [(rotation[0], _OVERHEAD_TILT), (rotation[1], _OVERHEAD_TILT)]
        else:
            across_trunk = unit(np.cross(body.trunk_direction, [0.0, 0.0, 1.0])) @ rotation
            level += [(across_trunk, _TRUNK_TILT), (rotation[2], _CAMERA_PITCH)]
    rough_up, _ = _most_upright(level)
    for view, camera in enumerate(setup.cameras):
        if setup.calibrated or view in bodies:
            slopes = np.abs(camera.rotation @ rough_up)
            # Seen from the side, one image axis is level if the other is close to the picture's vertical.
            if slopes[2] < 0.7 and slopes[:2].max() > _LEVEL_CAMERA_COSINE * np.hypot(*slopes[:2]):
                level.append((camera.rotation[slopes[:2].argmin()], _CAMERA_ROLL))
    up, tilt_covariance = _most_upright(level)
    # A first look at a body is sometimes far out, so a cue that stands apart counts less.
    for _round in range(3):
        up, _ = _most_upright([(cue, math.hypot(sigma, math.degrees(cue @ up))) for cue, sigma in level])
    up = up * math.copysign(1, up @ trunk)
    to_left = unit(to_left - (to_left @ up) * up)
    outward = to_left if setup.side is Side.LEFT else -to_left
    return PatientAxes(np.array([np.cross(to_left, up), outward, up]), tilt_covariance)


def axes_without_body(setup: TrialSetup, view: int, hand: Hand) -> PatientAxes:
    """The cameras are taken to be upright, and the hand to point forward."""
    cameras = setup.cameras if setup.calibrated else [setup.cameras[view]]
    level = [(camera.rotation[0], float(_CAMERA_ROLL)) for camera in cameras]
    level += [(camera.rotation[2], float(_UNKNOWN_PITCH)) for camera in cameras]
    up, tilt_covariance = _most_upright(level)
    up = up * math.copysign(1, -sum(camera.rotation[1] @ up for camera in cameras))
    pointing = (hand.shape_m[PALM[1:]].mean(axis=0) - hand.shape_m[WRIST]) @ setup.cameras[view].rotation
    to_left = np.cross(up, pointing)
    to_left = unit(to_left if to_left.any() else np.cross(up, setup.cameras[view].rotation[0]))
    outward = to_left if setup.side is Side.LEFT else -to_left
    return PatientAxes(np.array([np.cross(to_left, up), outward, up]), tilt_covariance)


def _most_upright(level: list[tuple[Floats, float]]) -> tuple[Floats, Floats]:
    scaled = np.array([direction / math.radians(sigma_deg) for direction, sigma_deg in level])
    precisions, directions = np.linalg.eigh(scaled.T @ scaled)
    return directions[:, 0], (directions[:, 1:] / precisions[1:]) @ directions[:, 1:].T
