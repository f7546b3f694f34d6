"""Whether the thing that was moved can be the item's own object."""

from aratlive.models.protocol.items import Item
from aratlive.models.state.record import Motion


def size_ratio(item: Item, motion: Motion) -> float | None:
    """The measured size over the item's, if it was measured and does not fit."""
    measured_m = motion.object_size_m[motion.object_size_m > 0]
    if item.object is None or not len(measured_m):
        return None
    low, high = item.object.size_ratios
    ratio = float(measured_m[-1]) / item.object.extent_m
    return None if low < ratio < high else ratio
