"""Whether the thing that was moved can be the item's own object."""

from aratlive.models.protocol.items import Item
from aratlive.models.state.record import Motion

# The blocks differ by little. Other outlines are seen end on, or in part, so only a gross misfit counts.
_BLOCK_RATIOS, _OTHER_RATIOS = (0.7, 1.42), (0.2, 4.0)


def size_ratio(item: Item, motion: Motion) -> float | None:
    """The measured size over the item's, if it was measured and does not fit."""
    measured_m = motion.object_size_m[motion.object_size_m > 0]
    if not len(measured_m):
        return None
    low, high = _BLOCK_RATIOS if item.object_kind == "block" else _OTHER_RATIOS
    ratio = float(measured_m[-1]) / item.object_extent_m
    return None if low < ratio < high else ratio
