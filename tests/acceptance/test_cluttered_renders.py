"""Rendered trials in which the detectors' own mistakes must not lead the tracks astray."""

import numpy as np
import pytest

from aratlive.models.arrays import lengths
from aratlive.models.state.kinematics import Kinematics
from aratlive.models.state.object_events import lift_and_put_down_s
from aratlive.models.state.replay import replayed_motion
from aratlive.training.footage import film_trial, read_footage


def tracked(bundle, folder, number):
    footage = read_footage(film_trial(folder, bundle.graphs["grasp"], number))
    return footage, *replayed_motion(footage.setup, bundle.errors, footage.observations)


def test_a_hand_on_the_head_is_followed_although_the_side_views_lose_the_arm(bundle, tmp_path):
    footage, motion, recorder = tracked(bundle, tmp_path, 64)
    assert footage.truth["item"] == "hand-on-head"
    true_m = recorder.body.estimator.to_patient(footage.true_arrays["hand"][: len(motion), 0])
    assert np.quantile(lengths(Kinematics(motion).joint_m("wrist") - true_m), 0.95) < 0.05


def test_what_leaves_during_the_reach_is_not_taken_for_the_object(bundle, tmp_path):
    footage, motion, _ = tracked(bundle, tmp_path, 70)
    assert footage.truth["item"] == "ball"
    lift_off_s, _ = lift_and_put_down_s(motion)
    assert lift_off_s == pytest.approx(footage.truth["phases_s"]["MTR"][0], abs=0.3)
    assert motion.object_m[-1, 2] == pytest.approx(0.37, abs=0.03)
