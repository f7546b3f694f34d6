"""Runs the segmenter on the back end's device, if it has one."""

from aratlive.models.phases.stream import OnnxSegmenter, SegmenterNetwork
from aratlive.models.runtime.bundle import Networks
from aratlive.models.runtime.network import Backend


def segmenter_on(backend: Backend, networks: Networks) -> SegmenterNetwork:
    """The result may be called from any thread."""
    if backend.torch_device is None:
        return OnnxSegmenter(networks)
    from aratlive.models.phases.torch_segmenter import batched_segmenter

    return batched_segmenter(networks, backend.torch_device)
