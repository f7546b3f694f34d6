"""What is fixed when a trial starts."""

from dataclasses import dataclass

from aratlive.models.arat import rules
from aratlive.models.arat.items import Item, Side
from aratlive.models.geometry.camera import Camera
from aratlive.models.landmarks import ARMS, Arm


@dataclass(frozen=True)
class TrialSetup:
    item: Item
    side: Side
    cameras: tuple[Camera, ...]
    time_rule: rules.TimeRule = rules.TimeRule.FIVE_SECONDS

    @property
    def time_limit_s(self) -> float:
        return rules.time_limit_s(self.item, self.side, self.time_rule)

    @property
    def arm(self) -> Arm:
        return ARMS[self.side]

    @property
    def other_arm(self) -> Arm:
        return ARMS[self.side.other]

    @property
    def calibrated(self) -> bool:
        return all(camera.calibrated for camera in self.cameras)
