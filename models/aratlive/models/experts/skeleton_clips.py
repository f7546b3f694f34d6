"""What CTR-GCN sees of a phase: three graphs, in three streams, from two views.

The views are projections of the 3D joints, from the tested side and from above, so they mean the same on
any rig.
"""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.perception.landmarks import HAND_BONES, INDEX_TIP, PALM, THUMB_TIP
from aratlive.models.state.record import BODY_JOINTS, RATE_HZ, Motion

VIEWS = {"ipsilateral": [0, 2], "top": [0, 1]}  # which of forward, outward and up each one shows
CLIP_FRAMES, CHANNELS = 12, 6
# Each node's parent. The body is `BODY_JOINTS` and the wrist; the object's graph is the palm, the thumb,
# the index finger and the object.
GRAPHS = {
    "body": [6, 0, 6, 2, 5, 6, 6, 1],
    "hand": [0, *(parent for parent, _ in HAND_BONES)],
    "object": [0, 0, 0, 0],
}
NODES = sum(map(len, GRAPHS.values()))
_SCALES_M = {"body": 0.2, "hand": 0.05, "object": 0.1}


def skeleton_clips(motion: Motion) -> Floats:
    """Views x frames x nodes x channels: the joint, its bone, and its velocity."""
    hand_m = motion.joints_m[:, len(BODY_JOINTS) :]
    grip_m = hand_m[:, [THUMB_TIP, INDEX_TIP]] - hand_m[:, PALM].mean(axis=1, keepdims=True)
    palm_m = motion.palm_m[:, None]
    nodes_m = {
        "body": motion.joints_m[:, : len(BODY_JOINTS) + 1],
        "hand": hand_m - hand_m[:, :1],
        "object": np.concatenate([palm_m, palm_m + grip_m, motion.object_m[:, None]], axis=1),
    }
    joints = [nodes_m[graph] / _SCALES_M[graph] for graph in GRAPHS]
    bones = [joint - joint[:, parents] for joint, parents in zip(joints, GRAPHS.values(), strict=True)]
    joint, bone = np.concatenate(joints, axis=1), np.concatenate(bones, axis=1)
    velocity = np.arcsinh(np.diff(joint, axis=0, prepend=joint[:1]) * RATE_HZ)
    # Each of the clip's frames is the mean of its share of the phase.
    edges = np.linspace(0, len(joint), CLIP_FRAMES + 1)[:, None]
    overlap = np.minimum(edges[1:], np.arange(1, len(joint) + 1)) - np.maximum(
        edges[:-1], np.arange(len(joint))
    )
    streams = np.tensordot(
        overlap.clip(0) * CLIP_FRAMES / len(joint), np.stack([joint, bone, velocity], 2), 1
    )
    return np.array(
        [streams[..., axes].reshape(CLIP_FRAMES, NODES, -1) for axes in VIEWS.values()], np.float32
    )
