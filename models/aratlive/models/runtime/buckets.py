"""Fixed batch sizes for GPUs, where a new size means a new engine, graph or kernel search."""

from collections.abc import Callable, Sequence

import numpy as np

from aratlive.models.arrays import Pixels
from aratlive.models.errors import SetupError
from aratlive.models.runtime.network import Network, Outputs, Pending

BUCKET_SIZES = (1, 2, 4, 8, 16)


def bucketed(run_batch: Callable[[Pixels], Outputs]) -> Network:
    """Makes a network out of a function that takes only batches of the bucket sizes."""

    def start(crops: Sequence[Pixels]) -> Pending:
        rows: list[Outputs] = []
        for first in range(0, len(crops), BUCKET_SIZES[-1]):
            chunk = crops[first : first + BUCKET_SIZES[-1]]
            size = next(size for size in BUCKET_SIZES if size >= len(chunk))
            outputs = run_batch(np.stack([*chunk, *[chunk[-1]] * (size - len(chunk))]))
            if not all(np.isfinite(values).all() for values in outputs.values()):
                raise SetupError("A detector gave non-finite output on this back end. Try --backend cpu.")
            rows += [{name: values[row] for name, values in outputs.items()} for row in range(len(chunk))]
        return lambda: rows

    return start


def warm_up(network: Network, crop_shape: Sequence[int]) -> None:
    for size in BUCKET_SIZES:
        network([np.zeros(crop_shape, np.uint8)] * size)()
