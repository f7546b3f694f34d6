"""What is fixed when a trial starts."""

from dataclasses import dataclass

from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.landmarks import ARMS, Arm
from aratlive.models.protocol import limits
from aratlive.models.protocol.items import Item, Side


@dataclass(frozen=True)
class TrialSetup:
    item: Item
    side: Side
    cameras: tuple[Camera, ...]
    time_rule: limits.TimeRule = limits.TimeRule.FIVE_SECONDS

    @property
    def time_limit_s(self) -> float:
        return limits.time_limit_s(self.item, self.side, self.time_rule)

    @property
    def arm(self) -> Arm:
        return ARMS[self.side]

    @property
    def other_arm(self) -> Arm:
        return ARMS[self.side.other]

    @property
    def calibrated(self) -> bool:
        return all(camera.calibrated for camera in self.cameras)
