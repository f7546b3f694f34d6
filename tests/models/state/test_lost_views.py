"""The state of a rendered trial whose views drop out or go wrong."""

from dataclasses import replace

import numpy as np
import pytest

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.arrays import lengths
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.state.record import JOINTS
from aratlive.models.state.replay import replayed_motion
from aratlive.server.rpc.points import parse_points
from tests.support import RENDERED, as_points, truth_of

CARRY = slice(60, 100)


@pytest.fixture(scope="module")
def replay(detectors, bundle):
    """Takes a function of the frame's number, the view's and its landmarks."""
    truth, cameras = truth_of("normal"), tuple(Recording(RENDERED["normal"]).cameras)
    setup = TrialSetup(find_item(truth["item"]), Side(truth["side"]), cameras)
    seen = [
        parse_points(step, step.time_s, cameras) for step in as_points("normal", detectors, bundle)[1][:-1]
    ]

    def changed(change=lambda frame, view, landmarks: landmarks):
        observations = [
            replace(one, views=[change(frame, *entry) for entry in enumerate(one.views)])
            for frame, one in enumerate(seen)
        ]
        return replayed_motion(setup, bundle.errors, observations)[0]

    return changed


def test_the_fingers_keep_their_shape_when_a_side_view_loses_a_frame(replay):
    whole = replay()
    lossy = replay(
        lambda frame, view, seen: replace(seen, hand=None) if view < 2 and frame % 3 == 2 else seen
    )
    fingers = slice(JOINTS.index("wrist") + 1, None)
    assert lengths(lossy.joints_m - whole.joints_m)[CARRY, fingers].mean() < 0.007


def test_views_that_disagree_on_the_elbow_widen_its_sigma(replay):
    def with_elbows_astray(frame, view, seen):
        if seen.body is None:
            return seen
        points_px = seen.body.points_px.copy()
        points_px[[13, 14]] += 0.15 * seen.body.px_per_m * np.array([(0, 1), (0, -1), (1, 1)][view])
        return replace(seen, body=replace(seen.body, points_px=points_px))

    agreed, astray = (
        np.median(motion.joint_sigma_m[CARRY, JOINTS.index("elbow")])
        for motion in (replay(), replay(with_elbows_astray))
    )
    assert astray > 2 * agreed
