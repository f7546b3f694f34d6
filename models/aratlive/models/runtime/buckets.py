"""Fixed batch sizes for GPUs, where a new size means a new engine, graph or kernel search."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.errors import SetupError

BUCKET_SIZES = (1, 2, 4, 8, 16, 32)

T = TypeVar("T")


class NotFinite(SetupError):
    """A network gave NaN or infinity, as one may when it overflows fp16."""


def buckets(jobs: Sequence[T], sizes: Sequence[int] = BUCKET_SIZES) -> Iterator[tuple[int, list[T]]]:
    """Each batch's count of real jobs, and the batch, filled up with copies of its last job."""
    for first in range(0, len(jobs), sizes[-1]):
        chunk = list(jobs[first : first + sizes[-1]])
        yield (
            len(chunk),
            chunk + chunk[-1:] * (next(size for size in sizes if size >= len(chunk)) - len(chunk)),
        )


def require_finite(outputs: Iterable[Floats]) -> None:
    if not all(np.isfinite(values).all() for values in outputs):
        raise NotFinite("A detector gave non-finite output on this back end. Try --backend cpu.")
