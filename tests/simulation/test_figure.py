from dataclasses import replace

import numpy as np
import pytest

from aratlive.models.arrays import lengths
from aratlive.models.errors import InputError
from aratlive.models.perception.landmarks import ARMS, HAND_BONES, MIRRORED
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.vocabulary import Phase, Side
from aratlive.simulation.figure.body_cache import load_body
from aratlive.simulation.figure.patient import sample_patient
from aratlive.simulation.figure.performance import Performance, perform
from aratlive.simulation.figure.skeleton import WRIST_LIMITS_DEG, limb_frames, wrist_angles_deg
from aratlive.simulation.figure.truth import ELEMENTS

BODY = 3
NAMES = [item.name for item in ITEMS]


def trial(item: str, behaviour: str | None = "normal", side: Side = Side.RIGHT, seed: int = 0) -> Performance:
    return perform(sample_patient(seed, [BODY]), item, side, seed, behaviour)


@pytest.fixture(scope="module")
def sampled() -> list[Performance]:
    return [trial(NAMES[seed % 19], None, seed=seed) for seed in range(114)]


@pytest.mark.parametrize("item", ITEMS, ids=NAMES)
def test_a_healthy_arm_scores_three_and_passes_through_every_phase(item):
    truth = trial(item.name).truth
    assert (truth.score, truth.reasons) == (3, ())
    assert tuple(span.phase for span in truth.spans) == item.phases
    assert all(span.finished for span in truth.spans)
    assert truth.labels[0] == truth.labels[-1] == Phase.REST


@pytest.mark.parametrize(
    ("item", "behaviour", "score", "reason"),
    [
        ("block-5cm", "no-movement", 0, "no-movement"),
        ("block-5cm", "partial-reach", 0, "not-lifted"),
        ("ball", "reach-only", 0, "not-lifted"),
        ("block-5cm", "empty-hand", 0, "not-lifted"),
        ("block-7.5cm", "push", 0, "not-lifted"),
        ("marble-ring", "wrong-fingers", 0, "wrong-fingers"),
        ("tube-1cm", "give-up", 1, "target-not-reached"),
        ("stone", "drop", 1, "target-not-reached"),
        ("block-5cm", "slowness", 2, "slow"),
        ("block-5cm", "trunk-lean", 2, "trunk"),
        ("washer", "stiff-elbow", 2, "trunk"),
        ("ball", "shoulder-hike", 2, "shoulder-hike"),
        ("block-5cm", "abduction", 2, "abduction"),
        ("block-7.5cm", "wrong-grasp", 2, "wrong-grasp"),
        ("stone", "wrong-grasp", 2, "wrong-grasp"),
        ("marble-index", "wrong-grasp", 2, "wrong-grasp"),
        ("block-5cm", "failed-release", 2, "release"),
        ("block-2.5cm", "fumbled-release", 2, "release"),
        ("ball", "other-hand", 2, "other-hand"),
        ("ball", "therapist-helps", 2, "therapist-helps"),
        ("pour", "spill", 2, "spill"),
        ("hand-on-head", "no-movement", 0, "no-movement"),
        ("hand-behind-head", "stop-short", 1, "target-not-reached"),
        ("hand-to-mouth", "back-of-hand", 2, "back-of-hand"),
        ("hand-on-head", "head-bend", 2, "head-bend"),
    ],
)
def test_a_forced_behaviour_gets_the_published_score(item, behaviour, score, reason):
    truth = trial(item, behaviour).truth
    assert truth.score == score
    assert reason in truth.reasons


@pytest.mark.parametrize(
    ("behaviour", "phase", "element"),
    [
        ("shoulder-hike", Phase.IP, "SEAFR"),
        ("pronation", Phase.IP, "FPS"),
        ("wrist-drop", Phase.T, "WPAT"),
        ("poor-opening", Phase.T, "HA"),
        ("wrong-grasp", Phase.T, "DP"),
        ("trunk-lean", Phase.MTR, "TS"),
        ("fumbled-release", Phase.PR, "FPO"),
        ("poor-opening", Phase.PR, "DMR"),
    ],
)
def test_an_impairment_marks_its_element_and_lowers_its_phase(behaviour, phase, element):
    truth = trial("block-5cm", behaviour).truth
    assert truth.impaired[phase][element]
    assert truth.phase_scores[phase] == 2
    assert not trial("block-5cm").truth.impaired[phase][element]


@pytest.mark.parametrize(
    ("item", "site"), [("hand-to-mouth", "chin"), ("hand-on-head", "forehead"), ("hand-behind-head", "neck")]
)
def test_landing_beside_the_target_scores_one(item, site):
    truth = trial(item, "wrong-place").truth
    assert (truth.score, truth.answers.touched) == (1, site)


def test_a_retry_repeats_phases_and_the_best_attempt_counts():
    truth = trial("block-5cm", "drop-retry").truth
    assert [span.phase.name for span in truth.spans] == ["IP", "T", "MTR", "IP", "T", "MTR", "PR"]
    assert truth.answers.dropped and truth.answers.placed
    assert truth.best_spans[Phase.MTR] == truth.spans[5]


def test_miming_after_a_failed_grasp_is_rest():
    mime = trial("block-5cm", "empty-hand")
    assert list(mime.truth.phase_scores.values())[1:] == [1, 0, 0]
    assert mime.truth.labels[mime.hand_m[:, 0, 2].argmax()] == Phase.REST
    assert np.ptp(mime.hand_m[:, 0, 2]) > 0.3
    assert not np.ptp(mime.object_m, axis=0).any()


def test_the_block_ends_upright_37_cm_higher():
    done = trial("block-5cm")
    assert done.object_m[-1, 2] - done.object_m[0, 2] == pytest.approx(0.37)
    assert done.object_up[-1] == pytest.approx([0, 0, 1], abs=0.05)


@pytest.mark.parametrize(("finger", "tip"), [("index", 8), ("middle", 12), ("ring", 16)])
def test_only_the_named_finger_pinches(finger, tip):
    pinch = trial(f"bearing-{finger}")
    frame = pinch.truth.best_spans[Phase.MTR].start
    distances_m = lengths(pinch.hand_m[frame] - pinch.object_m[frame])
    assert distances_m[[4, tip]].max() < 0.015
    assert distances_m[[other for other in (8, 12, 16, 20) if other != tip]].min() > 0.028
    assert pinch.truth.answers.finger == finger


def test_a_trial_repeats_and_the_left_arm_mirrors_the_right():
    right, left = trial("ball", None, seed=5), trial("ball", None, Side.LEFT, seed=5)
    np.testing.assert_array_equal(right.hand_m, trial("ball", None, seed=5).hand_m)
    np.testing.assert_allclose(left.pose_m[:, MIRRORED] * [-1, 1, 1], right.pose_m)
    np.testing.assert_allclose(left.pose_m[:, ARMS[Side.LEFT].wrist], left.hand_m[:, 0])
    assert left.hand_m[0, 0, 0] < 0 < right.hand_m[0, 0, 0]


def test_with_a_rest_the_hand_returns():
    whole = perform(sample_patient(0, [BODY]), "ball", Side.RIGHT, 0, "normal", rest_s=1.5)
    assert whole.truth.measures["onset_s"] > 1.5
    np.testing.assert_allclose(whole.hand_m[-1], whole.hand_m[0], atol=0.005)


def test_bones_keep_their_lengths_and_joints_their_limits(sampled):
    body, (parents, children) = load_body(BODY), np.transpose(HAND_BONES)
    for done in sampled:
        arm_m = done.pose_m[:, list(ARMS[Side.RIGHT][:3])]
        assert np.abs(lengths(np.diff(arm_m, axis=1)) - [body.upper_arm_m, body.forearm_m]).max() < 1e-6
        assert np.ptp(lengths(done.hand_m[:, parents] - done.hand_m[:, children]), axis=0).max() < 1e-6
        wrist_deg = wrist_angles_deg(limb_frames(arm_m)[1], done.motion.arm.hand)
        assert (np.abs(wrist_deg - np.clip(wrist_deg, *WRIST_LIMITS_DEG)) < 5).all()
        assert lengths(np.diff(done.hand_m, 2, axis=0)).max() < 0.06, "a joint jumped"


def test_the_hand_stays_out_of_the_table_and_the_shelf(sampled):
    for done in sampled:
        _, y_m, z_m = done.hand_m.reshape(-1, 3).T
        if done.object_m is not None:
            assert z_m[y_m > 0].min() > 0.748
        if (edge_m := done.motion.layout.shelf_edge_m) is not None:
            assert not ((y_m > edge_m) & (z_m > 1.10) & (z_m < 1.115)).any()


def test_sampled_patients_cover_every_score_and_element(sampled):
    assert np.bincount([done.truth.score for done in sampled]).min() >= 10
    faults = [elements for done in sampled for elements in done.truth.impaired.values()]
    assert {name for elements in faults for name, present in elements.items() if present} == set(ELEMENTS)


def test_completed_trials_crowd_round_the_limit_and_failed_ones_go_on(sampled):
    carried = [done for done in sampled if done.object_m is not None and done.item_name != "pour"]
    times_s = [done.truth.measures["time_s"] for done in carried if done.truth.score >= 2]
    assert np.quantile(times_s, [0.1, 0.5]) == pytest.approx([3.3, 4.5], abs=0.6)
    failures = [done for done in sampled if done.truth.score < 2 and "wrong-fingers" not in done.events]
    assert np.quantile([done.times_s[-1] for done in failures], 0.1) > 10
    assert np.median([len(done.truth.spans) for done in failures]) > 3
    assert max(done.times_s[-1] for done in sampled) <= 60


def test_a_second_try_has_its_own_clock():
    truth = trial("block-5cm", "second-try").truth
    assert [span.phase for span in truth.spans].count(Phase.IP) == 2
    assert (truth.score, truth.best_spans[Phase.IP]) == (3, truth.spans[-4])


def test_slowness_lowers_the_task_and_no_phase():
    truth = trial("block-5cm", "slowness").truth
    assert (truth.score, set(truth.phase_scores.values())) == (2, {3})


def test_bad_requests_are_explained():
    with pytest.raises(InputError, match="Unknown item"):
        trial("teapot")
    with pytest.raises(InputError, match="no behaviour 'spill'"):
        trial("ball", "spill")
    with pytest.raises(InputError, match="negative"):
        perform(replace(sample_patient(0), body_id=-1), "ball", Side.RIGHT, 0)
