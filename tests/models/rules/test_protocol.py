"""The rules, on movements simple enough to score by hand."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from aratlive.models.assessment.decision import decide
from aratlive.models.assessment.results import Gate
from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.evidence import Beliefs
from aratlive.models.experts.panel import Panel
from aratlive.models.phases.segments import to_segments
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.reasons import ReasonCode
from aratlive.models.protocol.topics import Topic
from aratlive.models.protocol.vocabulary import Phase, Side, TimeRule
from aratlive.models.rules.attempts import split_attempts
from aratlive.models.rules.measures import measure
from aratlive.models.rules.opinions import best_attempt, task_opinion
from aratlive.models.state.record import JOINTS, Motion
from aratlive.simulation.cohort import patient_trials
from aratlive.training.replay import replayed_attempt

STRAIGHT_ARM_M = {
    "other_shoulder": (0, -0.2, 0.5),
    "shoulder": (0, 0.2, 0.5),
    "elbow": (0.3, 0.2, 0.5),
    "wrist": (0.55, 0.2, 0.5),
}


def block_trial(pace=1.0, rise_m=0.37, trunk_m=0.03, released=True, carried=True):
    """Rests, reaches from 1 s, lifts from 2 s, arrives at 3 s, is clear by 3.5 s and home by 5 s."""
    clock = np.arange(round(180 * pace)) / 30 / pace
    motion = Motion.blank(len(clock))
    motion.body_seen = motion.arm_seen = motion.hand_seen = motion.depth_known = 1
    motion.object_known = motion.object_seen = motion.object_confirmed = motion.body_depth_known = 1
    motion.trunk_sigma_m = motion.object_height_sigma_m = motion.palm_height_sigma_m = 0.01
    motion.grasp_seen, motion.grasp_logits, motion.thumb_nearer_m = 1, [4, 4, 0, 0], 0.03
    motion.flat_joints_m = np.ravel([STRAIGHT_ARM_M.get(joint, (0, 0, 0)) for joint in JOINTS])
    back = [1, 0] if released else [1, 1]
    motion.palm_m[:, 0] = 0.15 * np.interp(clock, [1, 1.6, 4, 5], [0, 1, *back])
    motion.palm_m[:, 2] = rise_m * np.interp(clock, [2, 3, 4, 5], [0, 1, *back])
    motion.object_m[:, 2] = carried * np.interp(clock, [2, 3], [0, rise_m])
    motion.object_at_home = motion.object_m[:, 2] == 0
    motion.object_gap_m = np.interp(clock, [1, 1.6, 3.2, 3.6], [0.15, 0.01, 0.01, 0.08 if released else 0.01])
    motion.grip_m = motion.palm_m - np.outer((clock > 3) * (motion.object_gap_m - 0.01), [1, 0, 0])
    motion.trunk_travel_m = np.interp(clock, [1, 3], [0, trunk_m])
    labels = np.array([0, 1, 2, 3, 4, 0])[np.digitize(clock, [1, 1.6, 2, 3, 3.5])]
    return motion, labels


def attempt_of(motion, labels, item="block-5cm", rule=TimeRule.FIVE_SECONDS):
    limit_s = find_item(item).time_limits_s[rule, Side.RIGHT]
    return best_attempt(split_attempts(find_item(item), limit_s, motion, to_segments(labels), {}))


@functools.cache
def panel_of_rules():
    """The shipped panel, with every learned expert left out."""
    bundle = Bundle.load()
    for known in bundle.composition.familiarity.values():
        known.spread_limit = 0
    return lambda attempt: Panel(bundle, {}).task(attempt)


def assess(motion, labels, *task, **changes):
    attempt = attempt_of(motion, labels, *task)
    return decide(motion, attempt, replace(panel_of_rules()(attempt), **changes), [], [])


@pytest.mark.parametrize(
    ("trial", "score"),
    [
        ({}, 3),
        ({"pace": 1.9}, 3),
        ({"pace": 2.22}, None),
        ({"pace": 2.5}, 2),
        ({"trunk_m": 0.14}, 2),
        ({"trunk_m": 0.10}, None),
        ({"rise_m": 0.2}, 1),
        ({"carried": False}, 0),
        ({"released": False}, 2),
    ],
)
def test_scores_and_borderline_cases(trial, score):
    assert assess(*block_trial(**trial)).task.score == score


def asked(assessment):
    assert assessment.deferred
    return [
        (question.topic, question.score_if_yes, question.score_if_no) for question in assessment.questions
    ]


def test_the_norms_are_stricter_than_5_s():
    assert assess(*block_trial(pace=1.9), "block-5cm", TimeRule.NORMS).task.score == 2


@pytest.mark.parametrize(("advance_m", "score"), [(0.3, 3), (0.15, 1)])
def test_a_tube_must_reach_the_far_peg(advance_m, score):
    motion, labels = block_trial()
    share = motion.object_m[:, 2] / 0.37
    motion.object_m = np.column_stack([advance_m * share, 0 * share, 0.08 * np.sin(np.pi * share)])
    motion.palm_m[:, 2] = motion.object_m[:, 2]
    assert assess(motion, labels, "tube-1cm").task.score == score


def test_a_finger_that_is_in_doubt_is_asked_about_and_never_scored_0_unseen():
    assert assess(*block_trial(), "marble-index").task.score == 3
    assert asked(assess(*block_trial(), "marble-ring")) == [(Topic.FINGER, 3, 0)]


def test_help_from_the_other_hand_is_found_although_half_of_the_frames_lack_depth():
    motion, labels = block_trial()
    motion.body_depth_known[::2] = 0
    assert assess(motion, labels).task.score == 3
    helping_m = STRAIGHT_ARM_M | {"other_hand": (0.45, 0.2, 0.48)}
    motion.flat_joints_m = np.ravel([helping_m.get(joint, (0, 0, 0)) for joint in JOINTS])
    assert assess(motion, labels).task.score == 2


def test_a_bearing_is_timed_by_the_hand_and_confirmed_by_the_clinician():
    motion, labels = block_trial(trunk_m=0.15, carried=False)
    motion.object_known = motion.object_seen = motion.object_at_home = 0
    assert asked(assess(motion, labels, "bearing-index")) == [(Topic.BEGUN, 2, 0), (Topic.TARGET, 2, 1)]


def test_a_hand_that_only_hovers_over_a_bearing_is_asked_about():
    motion, labels = block_trial(rise_m=0, carried=False)
    motion.object_known = motion.object_seen = motion.object_at_home = 0
    motion.palm_m[:, 2] = motion.palm_m[:, 0] / 2
    labels[labels > Phase.T] = Phase.REST
    assessment = assess(motion, labels, "bearing-index")
    assert (assessment.deferred, asked(assessment)) == (True, [(Topic.BEGUN, 1, 0)])


def test_an_object_hidden_while_the_hand_rose_is_not_a_0():
    motion, labels = block_trial(carried=False)
    motion.object_seen[55:] = motion.object_at_home[55:] = 0
    assessment = assess(motion, labels)
    assert assessment.deferred
    assert ReasonCode.OBJECT_NOT_SEEN in [reason.code for reason in assessment.reasons]


def test_the_best_attempt_counts_and_has_its_own_clock():
    (failed, failed_labels), (good, good_labels) = block_trial(carried=False), block_trial()
    failed_labels[failed_labels > Phase.T] = Phase.REST
    attempt = attempt_of(
        Motion(np.concatenate([failed.values, good.values])), np.concatenate([failed_labels, good_labels])
    )
    assert task_opinion(attempt)[3] > 0.8
    assert attempt.time.value == pytest.approx(2.25, abs=0.1)


def sure_of(score, phases=(3, 3, 3, 3), impaired=0.0):
    final = Beliefs(np.eye(4)[[score]], np.eye(4)[[phases]], np.full((1, 4, 12), impaired))
    return {"final": final, "fused": final}


def outcome(assessment):
    return assessment.task.score, assessment.reasons[0].code


def test_simulated_experts_cannot_overrule_the_rules_but_a_sites_may_by_a_point():
    disagree = (None, ReasonCode.EXPERTS_DISAGREE)
    assert outcome(assess(*block_trial(trunk_m=0.14), **sure_of(3))) == disagree
    assert outcome(assess(*block_trial(), **sure_of(2))) == disagree
    assert outcome(assess(*block_trial(), **sure_of(2), by_site=True)) == (2, ReasonCode.SITE_STANDARD)
    assert outcome(assess(*block_trial(), **sure_of(1, (3, 3, 1, 0)), by_site=True)) == disagree


def test_a_sites_experts_cannot_answer_what_the_cameras_did_not_see():
    assert asked(assess(*block_trial(), "marble-ring", **sure_of(3), by_site=True)) == [(Topic.FINGER, 3, 0)]


def test_layers_that_contradict_each_other_go_to_review_unchanged():
    assessment = assess(*block_trial(), **sure_of(3, (3, 3, 1, 0)))
    assert outcome(assessment) == (None, ReasonCode.INCOMPATIBLE)
    assert assessment.task.probabilities[3] == 1


def test_only_a_sites_own_vocabulary_gates():
    verdict = panel_of_rules()(attempt_of(*block_trial()))
    unheard_of = {"composition": verdict.composition.model_copy(update={"vocabulary": []})}
    advised = assess(*block_trial(), **unheard_of)
    assert (advised.task.score, advised.gates[-1]) == (3, Gate("coherence", False, advisory=True))
    assert outcome(assess(*block_trial(), **unheard_of, by_site=True)) == (
        None,
        ReasonCode.UNFAMILIAR_PATTERN,
    )


def test_a_learned_expert_is_left_out_on_input_unlike_its_training_and_the_result_says_so(bundle):
    trial = next(
        t for n in range(9) for t in patient_trials(bundle.errors, n) if t.item.has_object and t.score >= 2
    )

    def left_out():
        attempt = replayed_attempt(bundle, bundle.errors, trial.item, 5.0, trial.motion)
        assessment = decide(trial.motion, attempt, Panel(bundle, {}).task(attempt), [], [])
        named = ReasonCode.EXPERTS_LEFT_OUT in [reason.code for reason in assessment.reasons]
        return named, {source for opinion in assessment.opinions for source in opinion.unfamiliar_sources}

    assert left_out() == (False, set())
    trial.motion.aperture_m = 0.9
    assert left_out() == (True, {"hand"})
    trial.motion.standing = 1
    assert left_out() == (True, set(bundle.composition.familiarity))


@pytest.mark.parametrize(
    ("rise_m", "gap_m", "sigma_m", "score"),
    [(0.35, 0.15, 0.01, 1), (0.35, 0.09, 0.12, None), (0.35, 0.4, 0.01, 1), (0.15, 0.4, 0.01, 1)],
    ids=["a clear miss", "seen blind", "raised, but far off", "gave up early"],
)
def test_a_gross_movement_is_a_1_only_if_the_miss_was_seen(rise_m, gap_m, sigma_m, score):
    motion, labels = block_trial(rise_m=rise_m)
    motion.target_gap_m = np.interp(motion.palm_m[:, 2], [0, rise_m], [0.55, gap_m])
    motion.target_sigma_m = sigma_m
    assert assess(motion, np.where(labels == 3, 3, 0), "hand-on-head").task.score == score


def test_a_yes_to_all_does_not_pass_over_a_failure_that_the_experts_suspect():
    topics = [topic for topic, *_ in asked(assess(*block_trial(), "marble-ring", **sure_of(1)))]
    assert topics == [Topic.FINGER, Topic.TARGET]


def test_a_raised_hand_that_is_lost_on_its_way_is_not_a_1():
    motion, labels = block_trial(rise_m=0.35)
    motion.target_gap_m = np.interp(motion.palm_m[:, 2], [0, 0.35], [0.55, 0.15])
    motion.target_sigma_m, motion.hand_seen[85:125] = 0.01, 0
    assessment = assess(motion, np.where(labels == 3, 3, 0), "hand-on-head")
    assert (Topic.TARGET, 3, 1) in asked(assessment) or (Topic.TARGET, 2, 1) in asked(assessment)


def test_a_slow_phase_is_a_3_and_an_impaired_one_a_2():
    def phase_scores(**trial):
        attempt = attempt_of(*block_trial(**trial))
        return panel_of_rules()(attempt).rules.phases[0].argmax(axis=-1).tolist()

    assert phase_scores(pace=3) == [3, 3, 3, 3]
    assert phase_scores(trunk_m=0.14) == [3, 3, 2, 2]


def test_a_path_that_returns_to_its_start_has_no_ratio():
    motion, labels = block_trial()
    motion.joints_m[:, JOINTS.index("wrist") :] += motion.palm_m[:, None]
    attempt = attempt_of(motion, labels)
    assert measure(attempt, "path_ratio", slice(60, 90)).value == pytest.approx(1, abs=0.05)
    assert measure(attempt, "path_ratio", slice(20, 160)) is None


def test_a_track_that_stays_on_another_hand_for_a_while_is_not_scored_but_a_glitch_is():
    motion, labels = block_trial()
    motion.palm_m[60:66, 1] += 0.25
    assert assess(motion, labels).task.score == 3
    motion.palm_m[66:80, 1] += 0.25
    assert outcome(assess(motion, labels)) == (None, ReasonCode.HAND_NOT_SEEN)


def test_an_object_that_seems_to_be_back_while_its_hand_goes_on_to_the_shelf_is_asked_about():
    motion, labels = block_trial()
    motion.object_m[68:], motion.object_at_home[68:] = 0, 1
    assert Topic.TARGET in [topic for topic, *_ in asked(assess(motion, labels))]


def touch_of_the_crown(palm_down):
    motion, labels = block_trial(rise_m=0.6)
    motion.target_gap_m, motion.target_sigma_m = 0.6 - motion.palm_m[:, 2], 0.01
    motion.joints_m[:, JOINTS.index("head")] = 0.55, 0.2, 0.35
    motion.joints_m[:, JOINTS.index("nose")] = 0.65, 0.2, 0.35
    side_m = 0.03 if palm_down else -0.03
    for joint, out_m in (("index_mcp", -side_m), ("middle_mcp", 0), ("ring_mcp", 0), ("little_mcp", side_m)):
        motion.joints_m[:, JOINTS.index(joint)] = 0.63, 0.2 + out_m, 0.5
    return motion, np.where(labels > 2, labels, 0)


def test_the_back_of_the_hand_makes_a_2_and_is_asked_about_if_the_fingers_were_hidden():
    assert assess(*touch_of_the_crown(palm_down=True), "hand-on-head").task.score == 3
    motion, labels = touch_of_the_crown(palm_down=False)
    assessment = assess(motion, labels, "hand-on-head")
    assert assessment.task.score == 2
    assert ReasonCode.BACK_OF_HAND in [reason.code for reason in assessment.reasons]
    motion.hand_seen[85:110] = 0
    assert asked(assess(motion, labels, "hand-on-head")) == [(Topic.GRASP, 3, 2)]


def test_a_release_that_comes_late_in_its_phase_is_timed_by_the_fingers():
    motion, labels = block_trial()
    labels[60:120] = np.where(np.arange(60, 120) < 66, Phase.MTR, Phase.PR)
    motion.aperture_m = np.interp(np.arange(len(motion)), [98, 102], [0.05, 0.08])
    assert attempt_of(motion, labels).finish_frame == pytest.approx(100, abs=1)


def test_a_thing_that_is_left_a_little_below_the_shelf_is_not_a_1():
    assert assess(*block_trial(rise_m=0.285)).task.score is None


def test_a_lean_is_not_believed_of_a_rig_that_cannot_place_the_shoulders():
    motion, labels = block_trial(trunk_m=0.16)
    assert assess(motion, labels).task.score == 2
    motion.body_depth_known = 0
    assert (Topic.POSTURE, 3, 2) in asked(assess(motion, labels))
    assert assess(motion, labels).deferred


def test_a_later_try_is_judged_from_where_the_hand_took_the_object():
    motion, labels = block_trial(rise_m=0.22, released=False)
    motion.palm_m[:, 2] += np.interp(np.arange(len(motion)), [30, 48], [0, 0.12])
    motion.object_at_home = 0  # it was put back a little out of its place
    motion.palm_m[100:, 2] -= np.linspace(0, 0.22, 80)
    motion.object_m[100:, 2] -= np.linspace(0, 0.22, 80)
    motion.grip_m = motion.palm_m
    assert assess(motion, labels).task.score == 1


def test_a_track_that_catches_up_twice_with_a_brisk_hand_is_scored():
    motion, labels = block_trial()
    for stuck in (slice(60, 67), slice(72, 79)):
        motion.palm_m[stuck] = motion.palm_m[stuck.start]
    assert assess(motion, labels).task.score == 3


def test_a_glass_that_seems_to_stay_may_be_the_other_one_but_a_block_that_stays_is_a_0():
    motion, labels = block_trial(rise_m=0.2, carried=False)
    assert assess(motion, labels * (labels < 3), "block-5cm").task.score == 0
    assert outcome(assess(motion, labels * (labels < 3), "pour")) == (None, ReasonCode.OBJECT_NOT_SEEN)


def test_a_path_that_goes_on_with_the_hand_to_below_the_table_is_asked_about():
    motion, labels = block_trial()
    motion.object_m[150:, 2], motion.object_gap_m[150:] = -0.12, 0.02
    assessment = assess(motion, labels)
    assert assessment.deferred
    assert Topic.BEGUN in [question.topic for question in assessment.questions]


def test_an_object_that_the_hand_has_left_was_let_go_although_the_moment_was_missed():
    motion, labels = block_trial()
    motion.object_gap_m[100:] = 0.25
    motion.grip_m[90:] = motion.grip_m[90]  # so that no withdrawal is seen
    assert attempt_of(motion, labels).progress.finish_frame is None
    assert asked(assess(motion, labels)) == [(Topic.RELEASE, 3, 2)]


def test_a_track_that_ends_well_above_the_shelf_has_not_shown_the_release():
    assert assess(*block_trial(rise_m=0.41)).task.score == 3
    assert asked(assess(*block_trial(rise_m=0.47))) == [(Topic.RELEASE, 3, 2)]


def test_an_abduction_is_not_believed_between_shoulders_that_have_collapsed():
    motion, labels = block_trial()
    motion.joint_sigma_m = 0.03
    motion.joints_m[:, JOINTS.index("elbow")] = 0.08, 0.49, 0.5
    motion.joints_m[:, JOINTS.index("wrist")] = 0.15, 0.73, 0.5
    assert assess(motion, labels).task.score == 2
    motion.joints_m[:, JOINTS.index("other_shoulder")] = 0, 0.18, 0.5
    assert assess(motion, labels).deferred


@pytest.mark.parametrize(("flipped_of_five", "score"), [(1, 3), (3, None), (5, 2)])
def test_a_palm_that_seems_to_flip_now_and_then_is_not_the_back_of_the_hand(flipped_of_five, score):
    (motion, labels), (flipped, _) = touch_of_the_crown(palm_down=True), touch_of_the_crown(palm_down=False)
    frames = np.arange(len(motion)) % 5 < flipped_of_five
    motion.values[frames] = flipped.values[frames]
    assert assess(motion, labels, "hand-on-head").task.score == score
