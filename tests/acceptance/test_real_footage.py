"""Real people, none of them a patient or performing an ARAT."""

from xml.etree import ElementTree

import numpy as np
import pytest
import simplejpeg

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.geometry.camera import Camera
from aratlive.models.runtime.frames import encode_jpeg
from aratlive.v1 import assessment_pb2 as pb
from benchmarks.real_footage.catalogue import whole_attempts
from tests.support import Scripted, reason_codes, score_of, shared_video


def assess(client, video, item):
    return list(client.assess(Recording(shared_video(video)), item, "right"))[-1].assessment


@pytest.mark.parametrize(
    "video", ["hand-to-face-upper-body/eat.mkv", "hand-to-face-portrait/finger_to_lips.avi"]
)
def test_a_hand_that_reaches_the_mouth(client, video):
    assessment = assess(client, video, "hand-to-mouth")
    assert score_of(assessment.task) in (2, 3)
    assert "STANDING" in reason_codes(assessment)


@pytest.mark.parametrize(
    ("video", "item"),
    [
        ("hand-to-face-upper-body/yes.mkv", "hand-to-mouth"),
        ("hand-to-face-upper-body/hungry.mkv", "hand-to-mouth"),
        ("hand-to-face-upper-body/brother.mkv", "hand-to-mouth"),
        ("hand-to-face-portrait/both_hands_to_eyes.avi", "hand-to-mouth"),
        ("hand-to-face-upper-body/learn.mkv", "hand-on-head"),
        ("hand-to-face-upper-body/eat.mkv", "hand-behind-head"),
    ],
)
def test_a_near_miss_is_never_complete(client, video, item):
    assert score_of(assess(client, video, item).task) in (1, None)


def test_a_cup_lifted_but_never_put_down(client):
    assessment = assess(client, "corsmal-seated-cup-NONCOMMERCIAL/c1.mp4", "block-7.5cm")
    assert score_of(assessment.task) in (1, None)
    assert [phase.phase for phase in assessment.phases if phase.occurrence] == [
        pb.PHASE_IP,
        pb.PHASE_T,
        pb.PHASE_MTR,
    ]


@pytest.mark.parametrize(
    ("video", "item"),
    [
        ("no-task/two_people_idle.gif", "hand-to-mouth"),
        ("no-task/two_people_idle.gif", "block-5cm"),
        ("no-task/empty_room_and_visitors.mp4", "block-5cm"),
    ],
)
def test_no_task_is_deferred(client, video, item):
    assessment = assess(client, video, item)
    assert (assessment.status, score_of(assessment.task)) == (pb.STATUS_DEFERRED, None)


@pytest.mark.parametrize(
    ("video", "events_s"),
    [
        ("can-to-shelf/can_to_shelf.mp4", [2.1, 3.8]),
        ("corsmal-seated-cup-NONCOMMERCIAL/c1.mp4", [50 / 30]),
        ("corsmal-seated-cup-NONCOMMERCIAL/c2.mp4", [50 / 30]),
    ],
)
def test_lift_off_and_put_down_of_real_objects(client, video, events_s):
    assessment = assess(client, video, "block-7.5cm")
    found_s = [
        getattr(assessment, name) for name in ("lift_off_s", "put_down_s") if assessment.HasField(name)
    ]
    assert found_s == pytest.approx(events_s, abs=0.3)
    (carry,) = [phase for phase in assessment.phases if phase.phase == pb.PHASE_MTR]
    assert [carry.start_s, carry.end_s][: len(events_s)] == pytest.approx(events_s, abs=0.3)
    assert min(phase.end_s - phase.start_s for phase in assessment.phases if phase.occurrence) > 1.5 / 30


@pytest.mark.parametrize(
    ("video", "item", "put_down_s"),
    [
        pytest.param("objects/bottles_1.mp4", "block-5cm", 6.25, id="out of the picture and back"),
        pytest.param("objects/demodiff_1.mp4", "block-5cm", 7.3, id="dropped on a plate"),
        pytest.param("objects/corsmal_2.mp4", "block-5cm", None, id="shaken in the air"),
        pytest.param("corsmal-seated-pour-NONCOMMERCIAL/pour_c3.mp4", "pour", 4.5, id="tipped first"),
    ],
)
def test_a_put_down_is_given_only_where_it_happened(client, video, item, put_down_s):
    assessment = assess(client, video, item)
    found_s = assessment.put_down_s if assessment.HasField("put_down_s") else None
    assert found_s == pytest.approx(put_down_s, abs=0.5)


def test_a_small_cube_carried_towards_the_camera_is_followed_and_asked_about(client):
    assessment = assess(client, "objects/seedo_2.mp4", "block-5cm")
    assert [question.topic for question in assessment.questions] == [pb.TOPIC_BEGUN]
    assert reason_codes(assessment).isdisjoint({"OBJECT_NOT_SEEN", "ENDED_EARLY"})
    assert not assessment.HasField("lift_off_s")


def whole_attempt(client, name):
    shared_video("objects")
    (case,) = [case for case in whole_attempts() if case.label == name]
    return list(client.assess(case.open_source(), case.item, case.side))[-1].assessment


@pytest.mark.parametrize(("name", "score"), [("dexycb_6-there-and-back", 1), ("dexycb_6-touch-only", 0)])
def test_a_real_object_is_scored(client, name, score):
    assert score_of(whole_attempt(client, name).task) == score


def test_a_thing_taken_and_put_back_unseen_is_not_a_0(client):
    assert score_of(whole_attempt(client, "seedo_2-there-and-back").task) in (1, None)


def qualisys_cameras(path):
    for camera in ElementTree.parse(path).iter("camera"):
        pose, lens = (
            {key: float(value) for key, value in camera.find(tag).items()}
            for tag in ("transform", "intrinsic")
        )
        # Qualisys looks along -z with y up, and counts in 64ths of a pixel.
        rotation = np.array([[pose[f"r{row}{column}"] for column in "123"] for row in "123"]) * [
            [1],
            [-1],
            [-1],
        ]
        matrix = (
            np.array(
                [
                    [lens["focalLengthU"], 0, lens["centerPointU"]],
                    [0, lens["focalLengthV"], lens["centerPointV"]],
                    [0, 0, 64],
                ]
            )
            / 64
        )
        distortions = np.array(
            [lens[f"{kind}Distortion{n}"] for kind in ("radial", "tangental") for n in "12"]
        )
        position_m = np.array([pose[axis] for axis in "xyz"]) / 1000
        yield Camera(
            camera.get("serial"), (1088, 1920), matrix, distortions, rotation, -rotation @ position_m
        )


def test_a_bystander_does_not_move_the_track(client):
    folder = shared_video("four-camera-one-and-two-people")
    cameras, shoulders_m = list(qualisys_cameras(folder / "Calib.qca.txt")), []
    for take in ("one_person", "two_people"):
        frame_sets = list(Recording(folder / take).frame_sets())
        for frame in (frame for frame_set in frame_sets for frame in frame_set.frames):
            image = simplejpeg.decode_jpeg(frame.jpeg)  # two of the videos lack the last 8 columns
            frame.jpeg = encode_jpeg(np.pad(image, [(0, 0), (0, 1088 - image.shape[1]), (0, 0)]), "RGB")
        events = client.assess(Scripted(cameras, frame_sets), "hand-to-mouth", "right", trajectories=True)
        tracks = list(events)[-1].assessment.trajectories
        shoulder = tracks.joints[0]
        assert set(shoulder.origins) == {pb.ORIGIN_SEEN}
        local_m = np.transpose([shoulder.forward_m, shoulder.outward_m, shoulder.up_m])
        shoulders_m.append(local_m @ np.reshape(tracks.axes, (3, 3)) + tracks.origin_m)
    distances_m = np.linalg.norm(shoulders_m[0] - shoulders_m[1], axis=1)
    assert np.median(distances_m) < 0.03
    assert distances_m.max() < 0.15
