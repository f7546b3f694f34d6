import json

import numpy as np

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.looks import find_palms, look_at_hand
from aratlive.models.perception.patient_tracker import PatientTracker
from aratlive.models.perception.pose_triangulator import PoseTriangulator
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from tests.support import RENDERED, read_video, shared_video


def test_hand_landmarks_match_mediapipes_reference(detectors):
    folder = shared_video("hand-reference-landmarks")
    images = read_video(folder / "asl_hand.25fps.mp4")[:60]
    reference = np.array(json.loads((folder / "asl_hand.full.json").read_text())).reshape(-1, 21, 3)[
        :60, :, :2
    ]
    crop, found = detectors.run(find_palms(images[0], Crop.whole((620, 1080))))[0], []
    for image in images:
        hand, crop = detectors.run(look_at_hand(image, crop))
        found.append(hand.points_px)
    assert np.median(np.linalg.norm(found - reference, axis=-1)) < 5  # the hand is about 600 px tall


def test_the_tested_hand_is_reconstructed_where_it_was_rendered(detectors):
    recording, truth = Recording(RENDERED["left-dark"]), np.load(RENDERED["left-dark"] / "truth.npz")
    setup = TrialSetup(find_item("block-5cm"), Side.LEFT, tuple(recording.cameras))
    tracker, reconstruction, pose, errors_m = PatientTracker(setup), PoseTriangulator(setup), None, []
    for index, images in enumerate(list(zip(*map(read_video, recording.videos), strict=True))[:80]):
        views = detectors.run(tracker.step(index / 30, dict(enumerate(images)), pose))
        pose = reconstruction.step(index / 30, views)
        errors_m.append(np.linalg.norm(pose.hand.position_m - truth["hand"][index], axis=1)[[4, 8]])
    assert np.median(errors_m) < 0.01
    assert pose.axes.up[2] > np.cos(np.radians(5))
