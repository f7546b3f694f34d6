"""What CTR-GCN sees of a phase in one camera: three graphs of its 2D points, each in three streams."""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.perception.landmarks import HAND_BONES, INDEX_TIP, THUMB_TIP
from aratlive.models.state.record import BODY_JOINTS, RATE_HZ, VIEWS, Motion

CLIP_FRAMES = 16
CHANNELS = 8  # the joint, its bone and its velocity; whether it was seen; whether the view is from above
# Each node's parent. The body is `BODY_JOINTS` and the wrist; the object's graph is the wrist, the thumb,
# the index finger and the object.
GRAPHS = {
    "body": [6, 0, 6, 2, 5, 6, 6, 1],
    "hand": [0, *(parent for parent, _ in HAND_BONES)],
    "object": [0, 0, 0, 0],
}
NODES = sum(map(len, GRAPHS.values()))
_SCALES_M = {"body": 0.2, "hand": 0.05, "object": 0.1}
_WRIST = len(BODY_JOINTS)


def skeleton_clip(motion: Motion, view: str) -> Floats | None:
    """Frames x nodes x channels, or None if that camera mostly lacked the body."""
    index = VIEWS.index(view)
    points_m = motion.view_points_m[:, index]
    body_seen, hand_seen, object_seen = motion.flat_view_parts_seen.reshape(-1, len(VIEWS), 3)[:, index].T
    if body_seen.mean() < 0.5:
        return None
    body_m, hand_m = points_m[:, : _WRIST + 1], points_m[:, _WRIST + 1 : -1]
    nodes_m = {
        "body": body_m,
        "hand": hand_m - hand_m[:, :1],
        "object": np.concatenate(
            [body_m[:, -1:], hand_m[:, [THUMB_TIP, INDEX_TIP]], points_m[:, -1:]], axis=1
        ),
    }
    flags = [*[body_seen] * len(GRAPHS["body"]), *[hand_seen] * len(GRAPHS["hand"])]
    seen = np.stack([*flags, body_seen, hand_seen, hand_seen, object_seen], axis=1)[..., None]
    joints = [nodes_m[graph] / _SCALES_M[graph] for graph in GRAPHS]
    bones = [joint - joint[:, parents] for joint, parents in zip(joints, GRAPHS.values(), strict=True)]
    joint, bone = np.concatenate(joints, axis=1), np.concatenate(bones, axis=1)
    velocity = np.arcsinh(np.diff(joint, axis=0, prepend=joint[:1]) * RATE_HZ)
    streams = np.concatenate([joint, bone, velocity], axis=-1) * seen
    channels = np.concatenate([streams, seen, np.full_like(seen, view == "top")], axis=-1)
    # Each of the clip's frames is the mean of its share of the phase.
    edges, frames = np.linspace(0, len(joint), CLIP_FRAMES + 1)[:, None], np.arange(len(joint))
    overlap = (np.minimum(edges[1:], frames + 1) - np.maximum(edges[:-1], frames)).clip(0)
    return np.tensordot(overlap * CLIP_FRAMES / len(joint), channels, 1).astype(np.float32)
