"""Whether the thing that was moved can be the item's own object."""

from aratlive.models.arat.items import Item
from aratlive.models.motion.record import Motion

# The greatest extent of each object's outline. A cube's is between its face's diagonal and its own.
_CUBE_EXTENT = 1.55
_EXTENTS_M = {"ball": 0.073, "stone": 0.103, "glass": 0.14, "washer": 0.035, "marble": 0.015, "tube": 0.14}
# The blocks differ by little. Other outlines are seen end on, or in part, so only a gross misfit counts.
_BLOCK_RATIOS, _OTHER_RATIOS = (0.7, 1.42), (0.2, 4.0)


def size_ratio(item: Item, motion: Motion) -> float | None:
    """The measured size over the item's, if it was measured and does not fit."""
    measured_m = motion.object_size_m[motion.object_size_m > 0]
    if not len(measured_m) or item.object_is_unseeable:
        return None
    is_block = item.object_kind == "block"
    extent_m = _CUBE_EXTENT * item.object_size_m if is_block else _EXTENTS_M[item.object_kind]
    low, high = _BLOCK_RATIOS if is_block else _OTHER_RATIOS
    ratio = float(measured_m[-1]) / extent_m
    return None if low < ratio < high else ratio
