"""From where the detectors put their landmarks to the centres of the joints.

Each offset is a sum of a few directions that move with the body. A bundle holds the lengths along them.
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
DIRECTIONS = ("forward", "outward", "up", *_SEGMENTS, "palm")
_HAND, _KNUCKLES = list(_SEGMENTS).index("hand"), list(_SEGMENTS).index("knuckles")
CORRECTED = {
    "shoulder": ("forward", "outward", "up", "upper_arm"),
    "other_shoulder": ("forward", "outward", "up"),
    "elbow": ("up", "upper_arm", "forearm"),
    "wrist": ("up", "forearm", "hand", "palm"),
    "thumb_tip": ("thumb",),
    "index_tip": ("index",),
}


def directions(joints_m: Floats) -> Floats:
    """In the order of `DIRECTIONS`. Takes joints in the patient's axes, with any leading axes."""
    segments = unit(joints_m[..., _ENDS, :] - joints_m[..., _STARTS, :])
    axes = np.broadcast_to(np.eye(3), (*segments.shape[:-2], 3, 3))
    palm = np.cross(segments[..., [_HAND], :], segments[..., [_KNUCKLES], :])
    return np.concatenate([axes, segments, palm], axis=-2)


def offset_table_m(errors: DetectorErrors) -> Floats:
    """Joints x directions."""
    table_m = np.zeros((len(JOINTS), len(DIRECTIONS)))
    for joint, lengths_m in errors.joint_offsets_m.items():
        table_m[JOINTS.index(joint), [DIRECTIONS.index(name) for name in CORRECTED[joint]]] = lengths_m
    return table_m
