"""The joints that are recorded: the body's and the hand's as one figure, in the patient's own axes."""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.geometry.bones import Bones
from aratlive.models.geometry.triangulation import Points
from aratlive.models.perception.landmarks import EARS, HIPS, NOSE, SHOULDERS
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state.joint_centres import offsets_m

_ARM_BONE_SIGMA_M = 0.012


class SkeletonBuilder:
    """The origin is where the shoulders' midpoint began. See `record.JOINTS` for the order."""

    def __init__(self, setup: TrialSetup) -> None:
        arm, other = setup.arm, setup.other_arm
        self._sources = [
            [arm.shoulder] * 2,
            [arm.elbow] * 2,
            [other.shoulder] * 2,
            [other.wrist, other.index_finger],
        ]
        self._sources += [[NOSE] * 2, EARS, HIPS]
        self._arm_bones = Bones([(0, 1), (1, 2)], _ARM_BONE_SIGMA_M)
        self.origin_m: Floats | None = None

    def step(self, pose: Pose) -> tuple[Floats, Floats]:
        """Each joint's position and the standard deviation of its error as a distance."""
        body, hand = pose.body, pose.hand
        if self.origin_m is None:
            self.origin_m = body.position_m[SHOULDERS].mean(axis=0)
        position_m = np.concatenate([body.position_m[self._sources].mean(axis=1), hand.position_m])
        covariance_m2 = np.concatenate([body.covariance_m2[self._sources].mean(axis=1), hand.covariance_m2])
        arm = [0, 1, len(self._sources)]
        position_m[arm] = self._arm_bones.hold(Points(position_m[arm], covariance_m2[arm])).position_m
        position_m = (position_m - self.origin_m) @ pose.axes.rows.T
        return position_m + offsets_m(position_m), np.sqrt(np.trace(covariance_m2, axis1=1, axis2=2))
