"""Frozen, dark, moved and cut recordings over gRPC. Each deferral has a partner that must be scored."""

import functools

import cv2
import numpy as np
import pytest
import simplejpeg

from aratlive.edge_client.sources.landmarks_only import LandmarksOnly
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.runtime.frames import encode_jpeg
from aratlive.v1 import assessment_pb2 as pb
from tests.support import RENDERED, Scripted, reason_codes, score_of

FIRST, IN_CARRY, DONE = 10, 75, 112  # frames of the normal trial


@functools.cache
def side_view(name):
    recording = Recording(RENDERED[name] / "ipsilateral.mp4")
    return recording.cameras, [frame_set.frames[0].jpeg for frame_set in recording.frame_sets()]


def filmed(numbers, edit=None, name="normal"):
    """These frames of the side view, at 15 a second to spare the networks."""
    cameras, jpegs = side_view(name)
    frame_sets = []
    for index, number in list(enumerate(numbers))[::2]:
        jpeg = jpegs[number]
        if edit:
            jpeg = encode_jpeg(edit(simplejpeg.decode_jpeg(jpeg), number), "RGB")
        frame_sets.append(pb.FrameSet(time_s=index / 30, frames=[pb.Frame(jpeg=jpeg)]))
    return Scripted(cameras, frame_sets)


def assess(client, source):
    return list(client.assess(source, "block-5cm", "right", record=False))[-1].assessment


def text_of(assessment, code):
    return " ".join(reason.text for reason in assessment.reasons if reason.code == code)


@pytest.fixture(params=["frames", "points"])
def sent_as(request, detectors, bundle):
    if request.param == "frames":
        return lambda source: source
    return lambda source: LandmarksOnly(source, "block-5cm", "right", detectors, bundle)


def test_a_freeze_in_the_carry_defers_and_names_the_camera(client, sent_as):
    assessment = assess(client, sent_as(filmed([*range(FIRST, IN_CARRY), *[IN_CARRY - 1] * 30])))
    assert score_of(assessment.task) is None
    assert "'ipsilateral' froze" in text_of(assessment, pb.REASON_PICTURE_FROZEN)


def test_a_freeze_after_the_release_is_harmless(client):
    assessment = assess(client, filmed([*range(FIRST, DONE + 8), *[DONE + 6] * 50]))
    assert score_of(assessment.task) == 3


def test_a_drifting_camera_is_steadied_and_named(client, sent_as):
    def drift(image, number):
        matrix = np.array([[1, 0, -0.45 * (number - FIRST)], [0, 1, 0]])
        return cv2.warpAffine(image, matrix, (640, 480), borderMode=cv2.BORDER_REPLICATE)

    assessment = assess(client, sent_as(filmed(range(FIRST, DONE), drift)))
    assert score_of(assessment.task) == 3
    assert "'ipsilateral' moved" in text_of(assessment, pb.REASON_CAMERA_MOVED)


def test_acknowledged_points_land_on_the_frame_as_sent(client):
    def knock(image, number):
        return np.roll(image, 30 * (number >= 6), axis=1)

    events = client.assess(filmed(range(12), knock), "block-5cm", "right", landmarks=True, record=False)
    shoulders_px = [event.ack.views[0].body[12].x_px for event in events if event.HasField("ack")]
    assert shoulders_px[-1] - shoulders_px[2] == pytest.approx(30, abs=5)


def test_near_darkness_defers(client):
    assessment = assess(client, filmed(range(FIRST, DONE), lambda image, _: image // 12))
    assert score_of(assessment.task) is None
    assert "'ipsilateral' was too dark" in text_of(assessment, pb.REASON_TOO_DARK)


def test_a_file_that_ends_in_the_carry_defers(client):
    assessment = assess(client, filmed(range(FIRST, IN_CARRY)))
    assert score_of(assessment.task) is None
    assert "ENDED_EARLY" in reason_codes(assessment)


def test_a_file_that_ends_after_the_patient_gave_up_scores_1(client):
    assessment = assess(client, filmed(range(150), name="lift-only"))
    assert score_of(assessment.task) == 1
