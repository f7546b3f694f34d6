"""What is fixed when a trial starts."""

from dataclasses import dataclass

from aratlive.models.arat.items import Item, Side
from aratlive.models.geometry.camera import Camera
from aratlive.models.landmarks import ARMS, Arm


@dataclass(frozen=True)
class TrialSetup:
    item: Item
    side: Side
    cameras: tuple[Camera, ...]

    @property
    def arm(self) -> Arm:
        return ARMS[self.side]

    @property
    def other_arm(self) -> Arm:
        return ARMS[self.side.other]

    @property
    def calibrated(self) -> bool:
        return all(camera.calibrated for camera in self.cameras)
