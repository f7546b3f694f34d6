"""What one camera's pictures say about the camera itself."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from aratlive.models.arrays import Floats, lengths


class PictureFault(Enum):
    FROZEN = auto()  # it stopped changing in mid-movement, or while another view moved, or ended in a jump
    UNCHANGING = auto()  # it has long been the same, and nothing shows whether the scene has too
    DARK = auto()
    MOVED_TOO_FAR = auto()
    BACKGROUND_LOST = auto()  # the camera moved in a way that cannot be followed, or it is covered


@dataclass(frozen=True)
class CameraMotion:
    """A similarity from the view's first frame to the present one, in pixels."""

    matrix: Floats  # 2 x 3

    @property
    def scale(self) -> float:
        return float(np.hypot(self.matrix[0, 0], self.matrix[1, 0]))

    def to_present(self, points_px: Floats) -> Floats:
        return points_px @ self.matrix[:, :2].T + self.matrix[:, 2]

    def to_first(self, points_px: Floats) -> Floats:
        return (points_px - self.matrix[:, 2]) @ self.matrix[:, :2] / self.scale**2

    def shift_px(self, size_px: tuple[int, int]) -> float:
        """How far the middle half of the picture has moved, at most."""
        corners_px = np.array([[1, 1], [1, 3], [3, 1], [3, 3]]) * size_px / 4
        return float(lengths(self.to_present(corners_px) - corners_px).max())


@dataclass(frozen=True)
class ViewState:
    fault: PictureFault | None = None
    fault_duration_s: float = 0.0  # so far; a freeze is recognised only some time after it began
    motion: CameraMotion | None = None  # None while the camera is where it began

    @property
    def usable(self) -> bool:
        return self.fault in (None, PictureFault.UNCHANGING)
