"""All that is taken from the pictures. A tracker elsewhere can supply it, and then no pixel is needed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from aratlive.models.arrays import Floats
from aratlive.models.perception.landmarks import ViewLandmarks
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.view_state import ViewState


@dataclass(frozen=True)
class Observation:
    time_s: float  # since the trial's first frame set
    views: list[ViewLandmarks] = field(default_factory=list)  # empty for a frame set that was not looked at
    present: frozenset[int] = (
        frozenset()
    )  # the cameras that had a frame, unless the set came too soon to count
    detection: ObjectDetection | None = None
    grasp_logits: Floats | None = None  # see objects.grasp
    disagreements: int = 0  # looks so far in which the views did not show the same person or hand
    # By view. Where a camera has moved, the points above are in the coordinates of its first frame.
    states: Mapping[int, ViewState] = field(default_factory=dict)
