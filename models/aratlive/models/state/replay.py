"""A whole trial's movement at once, from what was seen of it."""

from collections.abc import Iterable

from aratlive.models.perception.observation import Observation
from aratlive.models.perception.pose_triangulator import PoseTriangulator
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state.detector_errors import DetectorErrors
from aratlive.models.state.record import Motion
from aratlive.models.state.recorder import MotionRecorder
from aratlive.models.state.resampler import Resampler


def replayed_motion(
    setup: TrialSetup, errors: DetectorErrors, observations: Iterable[Observation]
) -> tuple[Motion, MotionRecorder]:
    triangulator, recorder, resampler = PoseTriangulator(setup), MotionRecorder(setup, errors), Resampler()
    for seen in observations:
        if seen.views:
            pose = triangulator.step(seen.time_s, seen.views)
            resampler.push(seen.time_s, recorder.step(seen.time_s, pose, seen.detection, seen.grasp_logits))
    return Motion(resampler.motion.values.astype("float32")), recorder
