"""Notices a calibration that has the right names and sizes but does not describe these cameras."""

import statistics

from aratlive.models.arrays import length
from aratlive.models.perception.landmarks import MID_SHOULDERS
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.reasons import Reason, ReasonCode

_MIN_DISAGREEMENTS = 5
_MAX_SCALE_ERROR = 1.6  # between the patient's size by the calibration and an average adult's


class RigCheck:
    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._agreements = self._disagreements = 0
        self._scales: list[float] = []

    def observe(self, pose: Pose | None, disagreements: int) -> None:
        self._disagreements = disagreements
        if pose is None:
            return
        self._agreements += len(pose.hands) > 1 and len(pose.bodies) > 1
        if len(pose.bodies) > 1:
            view, body = min(pose.bodies.items(), key=lambda entry: entry[1].seen_from_above)
            camera = self._setup.cameras[view]
            distance_m = length((MID_SHOULDERS @ pose.body.position_m) - camera.position_m)
            self._scales.append(body.px_per_m * distance_m / camera.focal_px)

    def mismatches(self) -> list[Reason]:
        scale = statistics.median(self._scales or [1.0])
        if self._disagreements >= max(_MIN_DISAGREEMENTS, self._agreements):
            text = "The views do not agree on where the patient is. Check that the calibration is this rig's."
        elif not 1 / _MAX_SCALE_ERROR < scale < _MAX_SCALE_ERROR:
            text = f"The calibration makes the patient {scale:.1f} times an adult's size. Check its units."
        else:
            return []
        return [Reason(ReasonCode.CALIBRATION_MISMATCH, text)]
