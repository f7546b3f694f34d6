"""A decoded frame that stays in the device's memory."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from aratlive.models.arrays import Pixels


@dataclass(frozen=True)
class DevicePicture:
    pixels: Tensor  # height x width x RGB, as it arrived
    mirrored: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.pixels.shape)

    def __getitem__(self, window: tuple[slice, slice]) -> Pixels:
        """Slices as NumPy does, and copies only the chosen pixels to the host."""
        height_px, width_px, _ = self.pixels.shape
        all_columns = range(width_px)[::-1] if self.mirrored else range(width_px)
        rows, row_order = _ascending(range(height_px)[window[0]])
        columns, column_order = _ascending(all_columns[window[1]])
        fetched = self.pixels[rows, columns].contiguous().cpu().numpy()
        return np.ascontiguousarray(fetched[::row_order, ::column_order])


def _ascending(indices: range) -> tuple[slice, int]:
    """torch cannot step backwards, so this gives the indices forwards, and the step that restores them."""
    if not indices:
        return slice(0, 0), 1
    order = 1 if indices.step > 0 else -1
    forwards = indices[::order]
    return slice(forwards[0], forwards[-1] + 1, forwards.step), order
