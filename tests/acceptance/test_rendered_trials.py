"""From pixels to scores over gRPC, on rendered trials whose answers are known."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import simplejpeg

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.runtime.frames import encode_jpeg
from aratlive.v1 import assessment_pb2 as pb
from tests.support import RENDERED, Scripted, reason_codes, score_of, truth_of


def phase_name(phase):
    return pb.Phase.Name(phase.phase).removeprefix("PHASE_")


def assess(client, source, side="right"):
    return list(client.assess(source, "block-5cm", side))[-1].assessment


def edited(name, edit):
    recording = Recording(RENDERED[name])
    return Scripted(recording.cameras, edit(list(recording.frame_sets())))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("normal", "COMPLETED"),
        ("left-dark", "COMPLETED"),
        ("slow", "SLOW"),
        ("trunk-lean", "TRUNK_LEAN"),
        ("lift-only", "TARGET_NOT_REACHED"),
        ("empty-hand", "OBJECT_NOT_LIFTED"),
    ],
)
def test_task_score_and_its_reason(rendered_events, name, reason):
    assessment = rendered_events(name)[-1].assessment
    assert assessment.status == pb.STATUS_REPORTED
    assert score_of(assessment.task) == truth_of(name)["score"]
    assert sum(assessment.task.probabilities) == pytest.approx(1)
    assert reason in reason_codes(assessment)
    assert "STANDING" not in reason_codes(assessment)


@pytest.mark.parametrize("name", ["normal", "left-dark", "slow", "trunk-lean"])
def test_phase_boundaries(rendered_events, name):
    found = {phase_name(p): [p.start_s, p.end_s] for p in rendered_events(name)[-1].assessment.phases}
    errors_s = [np.subtract(found[phase], span) for phase, span in truth_of(name)["phases_s"].items()]
    assert np.median(np.abs(errors_s)) < 0.1


def phase_estimates(events):
    """By phase: as first sent, and in the assessment."""
    first, now_s = {}, 0
    for event in events:
        if event.HasField("ack"):
            now_s = event.ack.time_s
        elif event.HasField("phase_scored") and phase_name(event.phase_scored) not in first:
            first[phase_name(event.phase_scored)] = event.phase_scored.estimate
            assert now_s - event.phase_scored.end_s < 0.45
    return first, {phase_name(phase): phase.estimate for phase in events[-1].assessment.phases}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("normal", {"IP": 3, "T": 3, "MTR": 3, "PR": 3}),
        ("trunk-lean", {"MTR": 2}),
        ("slow", {"IP": 3, "T": 3, "MTR": 3, "PR": 3}),
        ("lift-only", {"IP": 3, "T": 3, "MTR": 1}),
        ("empty-hand", {"IP": 3}),
    ],
)
def test_each_phase_is_scored_right_the_first_time_and_while_streaming(rendered_events, name, expected):
    for estimates in phase_estimates(rendered_events(name)):
        assert {phase: score_of(estimates[phase]) for phase in expected} == expected


def test_an_empty_grasp_is_likeliest_a_1_as_it_ends_and_is_scored_so_in_the_assessment(rendered_events):
    first, final = phase_estimates(rendered_events("empty-hand"))
    assert (np.argmax(first["T"].probabilities), score_of(final["T"])) == (1, 1)


def test_completed_is_sent_once_and_only_for_a_finished_task(rendered_events):
    (completed,) = [event.completed for event in rendered_events("normal") if event.HasField("completed")]
    assert 0 < completed.time_s - truth_of("normal")["phases_s"]["PR"][1] < 0.5
    assert not any(event.HasField("completed") for event in rendered_events("lift-only"))


@pytest.mark.parametrize(
    ("window", "levels", "first", "reason"),
    [
        pytest.param(np.s_[:, :], (0, 1), 70, "TOO_DARK", id="a lens cap"),
        pytest.param(np.s_[:, :], (150, 180), 70, "CAMERA_MOVED", id="a lit cloth"),
        pytest.param(np.s_[:-40, 90:], (150, 180), 25, "PATIENT_NOT_SEEN", id="a screen in the room"),
    ],
)
def test_covering_the_cameras_midway_defers(client, window, levels, first, reason):
    rng = np.random.default_rng(0)

    def cover(frame_sets):
        for frame in (frame for frame_set in frame_sets[first:110] for frame in frame_set.frames):
            image = simplejpeg.decode_jpeg(frame.jpeg)
            image[window] = rng.integers(*levels, image[window].shape, np.uint8)
            frame.jpeg = encode_jpeg(image, "RGB")
        return frame_sets[:110]

    assessment = assess(client, edited("normal", cover))
    assert (assessment.status, score_of(assessment.task)) == (pb.STATUS_DEFERRED, None)
    assert reason in reason_codes(assessment)


def test_a_block_named_as_a_larger_one_becomes_a_question(client):
    assessment = list(client.assess(Recording(RENDERED["normal"]), "block-10cm", "right"))[-1].assessment
    assert (assessment.status, score_of(assessment.task)) == (pb.STATUS_DEFERRED, None)
    assert pb.TOPIC_OBJECT in {question.topic for question in assessment.questions}


def test_a_patient_in_plain_view_who_does_not_move_scores_0(client):
    def freeze(frame_sets):
        return [pb.FrameSet(time_s=index / 30, frames=frame_sets[index % 10].frames) for index in range(75)]

    assessment = assess(client, edited("normal", freeze))
    assert score_of(assessment.task) == 0
    assert "NO_MOVEMENT" in reason_codes(assessment)


def test_a_recording_that_starts_midway_is_not_given_a_3(client):
    assert score_of(assess(client, edited("slow", lambda frame_sets: frame_sets[70:255])).task) in (2, None)


def test_naming_the_wrong_arm_defers(client):
    assessment = assess(client, edited("normal", lambda frame_sets: frame_sets[:110]), side="left")
    assert assessment.status == pb.STATUS_DEFERRED


def test_swapped_views_do_not_pass_for_a_calibrated_rig(client, tmp_path):
    for source, target in (
        ("top", "ipsilateral"),
        ("ipsilateral", "top"),
        ("contralateral", "contralateral"),
    ):
        shutil.copy(RENDERED["normal"] / f"{source}.mp4", tmp_path / f"{target}.mp4")
    shutil.copy(RENDERED["normal"] / "calibration.toml", tmp_path)
    assessment = assess(client, Recording(tmp_path))
    assert assessment.status == pb.STATUS_DEFERRED
    assert "CALIBRATION_MISMATCH" in reason_codes(assessment)


def test_one_uncalibrated_side_view_gives_the_score(client):
    assessment = assess(client, Recording(RENDERED["trunk-lean"] / "ipsilateral.mp4"))
    assert score_of(assessment.task) == 2
    assert {"TRUNK_LEAN", "SINGLE_VIEW"} <= reason_codes(assessment)


@pytest.mark.parametrize("name", ["normal", "lift-only"])
def test_a_view_from_above_cannot_show_height_so_it_defers(client, name):
    assert assess(client, Recording(RENDERED[name] / "top.mp4")).status == pb.STATUS_DEFERRED


def test_a_mirrored_camera_and_one_on_its_side_give_the_same_score(client):
    recording, quarter_turn = (
        Recording(RENDERED["trunk-lean"]),
        np.array([[0, 1.0, 0], [-1, 0, 0], [0, 0, 1]]),
    )
    close, side, top = recording.cameras
    turned = replace(
        side,
        size_px=(480, 640),
        matrix=np.array([[550.0, 0, 240], [0, 550, 319], [0, 0, 1]]),
        rotation=quarter_turn @ side.rotation,
        translation_m=quarter_turn @ side.translation_m,
    )
    frame_sets = list(recording.frame_sets())[:120]
    for frame_set in frame_sets:
        for frame, change in zip(frame_set.frames, (np.fliplr, np.rot90), strict=False):
            frame.jpeg = encode_jpeg(np.ascontiguousarray(change(simplejpeg.decode_jpeg(frame.jpeg))), "RGB")
    assessment = assess(client, Scripted([replace(close, mirrored=True), turned, top], frame_sets))
    measures = {
        measure.name: measure.value for measure in assessment.measures if not measure.HasField("phase")
    }
    assert score_of(assessment.task) == 2
    assert measures["object_rise"] == pytest.approx(0.37, abs=0.03)


def test_an_assessment_explains_itself(rendered_events):
    assessment = rendered_events("trunk-lean")[-1].assessment
    trunk = next(e for e in assessment.elements if (e.element, e.phase) == ("TS", pb.PHASE_MTR))
    assert trunk.implicated
    assert {m.name: m.value for m in trunk.measures}["trunk_displacement"] > 0.1
    assert any("trunk stability" in focus.text for focus in assessment.look_at[:2])
    assert [focus.priority for focus in assessment.look_at] == sorted(
        (f.priority for f in assessment.look_at), reverse=True
    )
    assert assessment.plausible_scores == [2]
    assert [layer.name for layer in assessment.layer_entropies] == ["task", "phases", "elements"]
    assert sum(token.share for token in assessment.reliance) == pytest.approx(1, abs=1e-4)
    assert not any(
        element.implicated and element.element == "TS"
        for element in rendered_events("normal")[-1].assessment.elements
    )
