"""From where the detectors put their landmarks to the centres of the joints.

Each offset is linear in the directions of the segments near its joint. A bundle holds the coefficients.
"""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Doubles2, compiled
from aratlive.models.small_algebra import cross, direction, minus, row, set_row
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
_STARTS, _ENDS = np.array([[JOINTS.index(joint) for joint in ends] for ends in _SEGMENTS.values()]).T.copy()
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


@compiled
def posture_features(joints_m: Doubles2) -> Floats:
    """A 1, and then each direction. Takes one frame's joints, in the patient's axes."""
    features = np.ones(1 + 3 * (len(_STARTS) + 1))
    directions = features[1:].reshape(-1, 3)
    for segment in range(len(_STARTS)):
        span_m = minus(row(joints_m, _ENDS[segment]), row(joints_m, _STARTS[segment]))
        set_row(directions, segment, direction(span_m))
    set_row(directions, len(_STARTS), cross(row(directions, _HAND), row(directions, _KNUCKLES)))
    return features


def features_of(joint: str) -> list[int]:
    """Those that its offset depends on."""
    return [0, *(1 + 3 * _DIRECTIONS.index(name) + axis for name in CORRECTED[joint] for axis in range(3))]


def offset_table_m(errors: DetectorErrors) -> Floats:
    """From the features to every joint's offset, flattened."""
    table_m = np.zeros((len(JOINTS), 1 + 3 * len(_DIRECTIONS), 3))
    for joint, offsets_m in errors.joint_offsets_m.items():
        table_m[JOINTS.index(joint), features_of(joint)] = offsets_m
    return table_m.swapaxes(0, 1).reshape(table_m.shape[1], -1)
