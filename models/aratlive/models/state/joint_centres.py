"""From where the detectors put their landmarks to the centres of the joints.

Each offset is linear in the directions of the segments near its joint. A bundle holds the coefficients.
"""

import numpy as np

from aratlive.models.arrays import Floats, unit
from aratlive.models.state.detector_errors import DetectorErrors
from aratlive.models.state.record import JOINTS

_SEGMENTS = {
    "upper_arm": ("shoulder", "elbow"),
    "forearm": ("elbow", "wrist"),
    "hand": ("wrist", "middle_mcp"),
    "knuckles": ("little_mcp", "index_mcp"),
    "thumb": ("thumb_ip", "thumb_tip"),
    "index": ("index_dip", "index_tip"),
}
_STARTS, _ENDS = np.array([[JOINTS.index(joint) for joint in ends] for ends in _SEGMENTS.values()]).T
_DIRECTIONS = (*_SEGMENTS, "palm")
_HAND, _KNUCKLES = _DIRECTIONS.index("hand"), _DIRECTIONS.index("knuckles")
CORRECTED = {
    "shoulder": ("upper_arm",),
    "other_shoulder": (),
    "elbow": ("upper_arm", "forearm"),
    "wrist": ("forearm", "hand", "palm"),
    "thumb_tip": ("thumb", "palm"),
    "index_tip": ("index", "palm"),
}


def posture_features(joints_m: Floats) -> Floats:
    """A 1, and then each direction. Takes joints in the patient's axes, with any leading axes."""
    segments = unit(joints_m[..., _ENDS, :] - joints_m[..., _STARTS, :])
    palm = np.cross(segments[..., _HAND, :], segments[..., _KNUCKLES, :])
    leading = palm.shape[:-1]
    return np.concatenate([np.ones((*leading, 1)), segments.reshape(*leading, -1), palm], axis=-1)


def features_of(joint: str) -> list[int]:
    """Those that its offset depends on."""
    return [0, *(1 + 3 * _DIRECTIONS.index(name) + axis for name in CORRECTED[joint] for axis in range(3))]


def offset_table_m(errors: DetectorErrors) -> Floats:
    """Joints x features x 3."""
    table_m = np.zeros((len(JOINTS), 1 + 3 * len(_DIRECTIONS), 3))
    for joint, offsets_m in errors.joint_offsets_m.items():
        table_m[JOINTS.index(joint), features_of(joint)] = offsets_m
    return table_m
