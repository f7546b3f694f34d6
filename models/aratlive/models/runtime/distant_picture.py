"""A picture that is on a GPU, or in another process, where each fetch has a price."""

import math
from abc import ABC, abstractmethod

import numpy as np

from aratlive.models.arrays import Picture, Pixels

_THUMBNAIL_PX = 320


class DistantPicture(ABC):
    """Every picture's thumbnail is needed, so a batch's come back together, as they are decoded."""

    thumbnail: Pixels

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def __getitem__(self, window: tuple[slice, slice], /) -> Pixels: ...


def thumbnail_stride(picture: Picture) -> int:
    return math.ceil(max(picture.shape[:2]) / _THUMBNAIL_PX)


def thumbnail_of(picture: Picture) -> Pixels:
    """The green of every few pixels, which is far cheaper than an average."""
    if isinstance(picture, DistantPicture):
        return picture.thumbnail
    stride = thumbnail_stride(picture)
    return np.ascontiguousarray(picture[::stride, ::stride][..., 1])
