"""What is done to a source's frames in the room, before they are sent."""

from collections.abc import Callable
from functools import partial

from aratlive.edge_client.sources.source import SideName, Source

Preparation = Callable[[Source, str, SideName], Source]  # of a source, for an item and an arm


def preparation(landmarks_only: bool, encode_h264: bool) -> Preparation:
    """What it needs is loaded now, so that the patient does not wait for it."""
    if landmarks_only:
        from aratlive.edge_client.sources.landmarks_only import LandmarksOnly
        from aratlive.models.experts.bundle import Bundle
        from aratlive.models.perception.detectors import Detectors

        return partial(LandmarksOnly, detectors=Detectors.on("auto"), bundle=Bundle.load())
    if encode_h264:
        from aratlive.edge_client.sources.h264 import AsH264

        return lambda source, item, side: AsH264(source)
    return lambda source, item, side: source
