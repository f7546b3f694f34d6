"""A simulated trial as it truly happened."""

from collections.abc import Mapping
from dataclasses import dataclass

from aratlive.models.arat.items import Item, Phase, Side
from aratlive.models.arrays import Floats, Ints


@dataclass(frozen=True)
class Movement:
    """At 30 Hz, in metres: x forward, y to the patient's left and z up, from the shoulders' midpoint."""

    item: Item
    side: Side
    body_m: Floats  # frames x 33 x 3
    hand_m: Floats  # frames x 21 x 3
    object_m: Floats | None  # frames x 3
    labels: Ints  # a Phase for each frame
    score: int
    phase_scores: Mapping[Phase, int]
