"""Landmark parity with stock MediaPipe, and the server's cost beside MediaPipe's, in one run.

python benchmarks/against_mediapipe.py MEDIAPIPE_PYTHON FOOTAGE_FOLDER > results.json

Holistic is run on every frame. The other peer does our job: Pose, and one hand in two views, at our rates.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import av
import numpy as np
import simplejpeg

from aratlive.edge_client.demo import DEMO_ITEM, DEMO_SIDE, DEMO_TRIAL
from aratlive.edge_client.local_server import local_server
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.detectors import Detectors
from aratlive.models.perception.looks import find_palms, look_at_hand
from aratlive.models.perception.patient_tracker import PatientTracker
from aratlive.models.perception.pose_triangulator import PoseTriangulator
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from aratlive.study.bench.measure import measure, without_samples
from aratlive.study.bench.room import load_room
from aratlive.v1 import assessment_pb2 as pb

PEOPLE = [
    "hand-to-face-upper-body/eat.mkv",
    "hand-to-face-upper-body/yes.mkv",
    "hand-to-face-upper-body/hungry.mkv",
    "corsmal-seated-cup-NONCOMMERCIAL/c1.mp4",
    "hand-to-face-portrait/finger_to_lips.avi",
]
POSE_PERIOD_SETS, HAND_PERIOD_SETS, HAND_VIEWS = 6, 2, (1, 2)
HAND_ALONE = "hand-reference-landmarks/asl_hand.25fps.mp4"


def read(path: Path) -> np.ndarray:
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def stock(python: str, solution: str, frames: np.ndarray) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        np.save(f"{scratch}/frames.npy", frames)
        script = Path(__file__).with_name("stock_mediapipe.py")
        command = [python, str(script), solution, f"{scratch}/frames.npy", f"{scratch}/out.npz"]
        subprocess.run(command, check=True, capture_output=True)
        return dict(np.load(f"{scratch}/out.npz"))


def track_patient(detectors: Detectors, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    setup = TrialSetup(
        find_item("hand-to-mouth"), Side.RIGHT, (Camera.uncalibrated("", frames.shape[2:0:-1]),)
    )
    tracker, reconstruction, pose = PatientTracker(setup), PoseTriangulator(setup), None
    bodies, hands = np.full((len(frames), 33, 2), np.nan), np.full((len(frames), 21, 2), np.nan)
    for index, frame in enumerate(frames):
        (seen,) = views = detectors.run(tracker.step(index / 30, {0: frame}, pose))
        pose = reconstruction.step(index / 30, views)
        if seen.body:
            bodies[index] = seen.body.points_px
        if seen.hand:
            hands[index] = seen.hand.points_px
    return bodies, hands


def track_hand(detectors: Detectors, frames: np.ndarray) -> np.ndarray:
    crops, hands = [], np.full((len(frames), 21, 2), np.nan)
    for index, frame in enumerate(frames):
        crops = crops or detectors.run(find_palms(frame, Crop.whole(frame.shape[1::-1])))
        found = crops and detectors.run(look_at_hand(frame, crops[0]))
        crops, hands[index] = ([found[1]], found[0].points_px) if found else ([], np.nan)
    return hands


def difference(ours: np.ndarray, theirs: np.ndarray, frames: np.ndarray) -> dict[str, Any]:
    """Over the points that stock MediaPipe puts inside the picture, on frames where both found them.

    It follows up to two hands, and may have only the untested one: a hand a whole length away is not
    compared."""
    gaps_px = np.nan_to_num(np.linalg.norm(ours[:, None] - theirs, axis=-1).mean(-1), nan=np.inf)
    theirs = theirs[np.arange(len(ours)), gaps_px.argmin(1)]
    theirs[gaps_px.min(1) > np.ptp(ours, axis=1).max(1)] = np.nan
    distances_px = np.linalg.norm(ours - theirs, axis=-1)
    compared = ((theirs >= 0) & (theirs < frames.shape[2:0:-1])).all(axis=-1) & np.isfinite(distances_px)
    median_px = round(float(np.median(distances_px[compared])), 2) if compared.any() else None
    return {"median_px": median_px, "frames": int(compared.any(axis=1).sum()), "of": len(frames)}


def main(python: str, footage: str) -> None:
    room = load_room(DEMO_TRIAL, DEMO_ITEM, DEMO_SIDE, enlarge=True)
    with local_server("--backend", "cpu") as running:
        server = without_samples(measure(running, room, rooms=1, runs=5))
    frame_sets = list(map(pb.FrameSet.FromString, room.messages))
    views = [np.stack([simplejpeg.decode_jpeg(s.frames[view].jpeg) for s in frame_sets]) for view in range(3)]

    def cpu_ms(solution: str, clips: list[np.ndarray]) -> float:
        return sum(1000 * float(stock(python, solution, frames)["cpu_s"]) for frames in clips) / len(
            frame_sets
        )

    holistic_ms = cpu_ms("holistic", views)
    same_job_ms = cpu_ms("pose", [frames[::POSE_PERIOD_SETS] for frames in views])
    same_job_ms += cpu_ms("hand", [views[view][::HAND_PERIOD_SETS] for view in HAND_VIEWS])

    detectors, parity = Detectors.on("cpu"), {}
    for clip in PEOPLE:
        frames = read(Path(footage, clip))
        bodies, hands = track_patient(detectors, frames)
        parity[clip] = {
            "body": difference(bodies, stock(python, "pose", frames)["points_px"], frames),
            "hand": difference(hands, stock(python, "hands", frames)["points_px"], frames),
        }
    frames = read(Path(footage, HAND_ALONE))
    reference = stock(python, "hands", frames)["points_px"]
    parity[HAND_ALONE] = {"hand": difference(track_hand(detectors, frames), reference, frames)}
    report = {
        "server": server,
        "holistic_cpu_ms_per_frame_set": round(holistic_ms, 1),
        "cpu_share_of_holistic": round(server["server_cpu_ms_per_frame_set"] / holistic_ms, 2),
        "pose_and_hand_cpu_ms_per_frame_set": round(same_job_ms, 1),
        "landmark_difference": parity,
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
