"""Keeps each body once it has been baked."""

from functools import lru_cache

import numpy as np
from filelock import FileLock

from aratlive.models.errors import InputError
from aratlive.models.folders import cache_dir
from aratlive.simulation.figure.baking import bake
from aratlive.simulation.figure.body import Body

_BAKE_VERSION = 1


@lru_cache(maxsize=48)
def load_body(body_id: int) -> Body:
    """The body with this number, baked into the cache on first use."""
    if body_id < 0:
        raise InputError(f"A body's number cannot be negative, but {body_id} was given.")
    path = cache_dir() / "bodies" / f"body-{body_id}-v{_BAKE_VERSION}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / "baking.lock"):
            if not path.exists():
                partial = path.with_suffix(".partial.npz")
                np.savez_compressed(partial, **vars(bake(body_id)))
                partial.replace(path)
    with np.load(path) as arrays:
        return Body(**arrays)
