"""A stored trial's movement, as the review page draws it."""

from typing import Any

import numpy as np

from aratlive.edge_client.client import Client
from aratlive.edge_client.console.viewfinder import small_jpeg
from aratlive.models.arrays import Floats, lengths
from aratlive.models.perception.landmarks import HAND_BONES
from aratlive.models.state.record import BODY_JOINTS, JOINTS
from aratlive.models.state.smoothness import speeds
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

_ARM = [("other_shoulder", "shoulder"), ("shoulder", "elbow"), ("elbow", "wrist"), ("hips", "shoulder")]
_ARM += [("hips", "other_shoulder"), ("head", "nose"), ("head", "shoulder"), ("head", "other_shoulder")]
_BONES = [(JOINTS.index(a), JOINTS.index(b)) for a, b in _ARM] + [
    (a + len(BODY_JOINTS), b + len(BODY_JOINTS)) for a, b in HAND_BONES
]
_CHARTED = ("head", "shoulder", "elbow", "wrist", "thumb_tip", "index_tip", "little_tip")
_BASELINE_FRAMES, _VIDEO_WIDTH_PX = 10, 480


def _listed(values: Floats) -> Any:
    """JSON has no NaN."""
    return np.where(np.isnan(values), np.array(None), values.round(3)).tolist()


def movement(tracks: pb.Trajectories) -> dict[str, Any] | None:
    """What was not seen is null, so a plot has a gap there."""
    if not tracks.joints:
        return None
    joints_m = np.transpose(
        [[joint.forward_m, joint.outward_m, joint.up_m] for joint in tracks.joints], (2, 0, 1)
    )
    joints_m[np.transpose([joint.origins for joint in tracks.joints]) == pb.ORIGIN_MISSING] = np.nan
    named = {joint.name: joints_m[:, index] for index, joint in enumerate(tracks.joints)}
    speeds_m_s = np.transpose([speeds(path_m, tracks.rate_hz) for path_m in named.values()])
    shoulders_m = (named["shoulder"] + named["other_shoulder"]) / 2
    start_m = shoulders_m[~np.isnan(shoulders_m[:, 0])][:_BASELINE_FRAMES]
    return {
        "rate_hz": tracks.rate_hz,
        "bones": _BONES,
        "joints_m": _listed(joints_m),
        "joint_speeds_m_s": _listed(speeds_m_s),
        "charted": {name.replace("_", " "): list(named).index(name) for name in _CHARTED},
        "series": {
            "Wrist speed, m/s": _listed(speeds_m_s[:, list(named).index("wrist")]),
            "Trunk travel, cm": _listed(
                100 * lengths(shoulders_m - (np.median(start_m, axis=0) if len(start_m) else 0))
            ),
            "Aperture, cm": _listed(100 * lengths(named["thumb_tip"] - named["index_tip"])),
        },
    }


def other_arms_trial(client: Client, trial: rpb.Trial) -> str:
    """The visit's latest of the same item with the other arm."""
    pages = (
        client.pages(client.records.ListTrials, rpb.ListTrialsRequest(visit_id=trial.visit_id))
        if trial.visit_id
        else ()
    )
    others = (t.id for page in pages for t in page.trials if t.item == trial.item and t.side != trial.side)
    return next(others, "")


def video_page(client: Client, trial: rpb.Trial, token: str) -> dict[str, Any]:
    """Every frame, at a size to suit the page."""
    request = rpb.GetVideoRequest(trial_id=trial.id, page=rpb.Page(token=token))
    page, cameras = client.call(client.records.GetVideo, request), trial.video_cameras
    frames = [
        {
            "time_s": frame_set.time_s,
            "jpegs": {
                frame.camera: small_jpeg(frame.jpeg, cameras[frame.camera].mirrored, _VIDEO_WIDTH_PX)
                for frame in frame_set.frames
            },
        }
        for frame_set in page.frame_sets
    ]
    return {"frames": frames, "next_token": page.next_token}
