"""A decoded frame that stays in the device's memory."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from aratlive.models.arrays import Pixels
from aratlive.models.runtime.distant_picture import DistantPicture, thumbnail_stride


class DevicePicture(DistantPicture):
    def __init__(self, pixels: Tensor, mirrored: bool = False) -> None:
        self.pixels, self.mirrored = pixels, mirrored  # height x width x RGB, as it arrived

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


def fetch_thumbnails(pictures: Sequence[DevicePicture]) -> None:
    """In one copy for each size of picture."""
    for shape, mirrored in {(picture.shape, picture.mirrored) for picture in pictures}:
        alike = [picture for picture in pictures if (picture.shape, picture.mirrored) == (shape, mirrored)]
        stride = thumbnail_stride(alike[0])
        columns, order = _ascending(range(shape[1])[:: -stride if mirrored else stride])
        fetched = torch.stack([picture.pixels[::stride, columns, 1] for picture in alike]).cpu().numpy()
        for picture, thumbnail in zip(alike, fetched, strict=True):
            picture.thumbnail = thumbnail[:, ::order].copy()
