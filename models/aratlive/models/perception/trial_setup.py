"""What is fixed when a trial starts."""

from dataclasses import dataclass
from functools import cached_property

from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.landmarks import ARMS, Arm
from aratlive.models.protocol.items import Item
from aratlive.models.protocol.vocabulary import Side, TimeRule


@dataclass(frozen=True)
class TrialSetup:
    item: Item
    side: Side
    cameras: tuple[Camera, ...]
    time_rule: TimeRule = TimeRule.FIVE_SECONDS

    @cached_property
    def time_limit_s(self) -> float:
        return self.item.time_limits_s[self.time_rule, self.side]

    @cached_property
    def arm(self) -> Arm:
        return ARMS[self.side]

    @cached_property
    def other_arm(self) -> Arm:
        return ARMS[self.side.other]

    @cached_property
    def calibrated(self) -> bool:
        return all(camera.calibrated for camera in self.cameras)

    @cached_property
    def is_rig(self) -> bool:
        """Whether there are views to combine."""
        return self.calibrated and len(self.cameras) > 1
