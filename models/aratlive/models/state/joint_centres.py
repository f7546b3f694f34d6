"""From where the detectors put their landmarks to the centres of the joints.

The offsets are fitted on renders by `benchmarks/fit_joint_centres.py`. Each is a sum of a few directions.
"""

import numpy as np

from aratlive.models.arrays import Floats, unit
from aratlive.models.state.record import JOINTS

_SHOULDER, _ELBOW, _OTHER_SHOULDER, _WRIST, _KNUCKLE = (
    JOINTS.index(name) for name in ("shoulder", "elbow", "other_shoulder", "wrist", "middle_mcp")
)
THUMB, INDEX = JOINTS.index("thumb_tip"), JOINTS.index("index_tip")
# The bones whose directions follow forward, outward and up.
_BONES = np.array(
    [(_SHOULDER, _ELBOW), (_ELBOW, _WRIST), (_WRIST, _KNUCKLE), (THUMB - 1, THUMB), (INDEX - 1, INDEX)]
)
# By joint: metres along each of its directions.
OFFSETS_M = {
    _SHOULDER: {0: 0.0069, 1: 0.0069, 2: -0.011, 3: 0.0047},
    _ELBOW: {2: 0.0039, 3: 0.0154, 4: -0.0042},
    _WRIST: {5: -0.0112},
    THUMB: {6: 0.007},
    INDEX: {7: 0.0044},
}
_MIXES_M = np.array(
    [[OFFSETS_M.get(joint, {}).get(k, 0.0) for k in range(8)] for joint in range(len(JOINTS))]
)
_MIXES_M[_OTHER_SHOULDER, :3] = _MIXES_M[_SHOULDER, :3] * [1, -1, 1]


def directions(joints_m: Floats) -> Floats:
    """Takes joints in the patient's axes, with any leading axes."""
    bones = unit(joints_m[..., _BONES[:, 1], :] - joints_m[..., _BONES[:, 0], :])
    return np.concatenate([np.broadcast_to(np.eye(3), (*bones.shape[:-2], 3, 3)), bones], axis=-2)


def offsets_m(joints_m: Floats) -> Floats:
    return np.asarray(_MIXES_M @ directions(joints_m))
