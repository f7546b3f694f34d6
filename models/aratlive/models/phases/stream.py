"""Runs the MMTA segmenter on a growing sequence, keeping only a bounded tail of it.

Windows are aligned to the trial's start and positions are relative to the window, so the network
gives the same answer on a tail that starts at a multiple of the stride as on the whole sequence,
for every frame whose receptive field lies inside that tail.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.runtime.bundle import Networks, WindowLayout

# Takes frames x features, padded to a multiple of the stride, and which frames are real. Gives logits.
SegmenterNetwork = Callable[[Floats, Floats], Floats]


class OnnxSegmenter:
    """A bundle's segmenter, on the CPU."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks

    def __call__(self, features: Floats, valid: Floats) -> Floats:
        blocks = (-1, self._networks.layout.stride)
        inputs = {"features": features.reshape(*blocks, features.shape[1]), "valid": valid.reshape(blocks)}
        return self._networks.run("segmenter", inputs).reshape(len(features), -1)


def run_offline(network: SegmenterNetwork, layout: WindowLayout, features: Floats) -> Floats:
    padded = np.pad(features, ((0, -len(features) % layout.stride), (0, 0)))
    valid = (np.arange(len(padded)) < len(features)).astype(np.float32)
    return network(padded, valid)[: len(features)]


@dataclass(frozen=True)
class Update:
    first_frame: int  # every earlier frame's logits are final
    logits: Floats  # from that frame to the newest; they replace what was given before


class StreamingSegmenter:
    def __init__(self, network: SegmenterNetwork, layout: WindowLayout) -> None:
        self._network, self._layout = network, layout
        self.tail: Floats | None = None
        self._tail_start = 0
        self._final_frames = 0

    def replace(self, features: Floats, changed_frame: int) -> Update:
        """Takes the whole sequence again, because it has changed from that frame on."""
        stride, reach = self._layout.stride, self._layout.reach
        self._final_frames = min(self._final_frames, max(changed_frame // stride * stride - reach, 0))
        self.tail, self._tail_start = None, max(self._final_frames - reach, 0)
        return self.push(features[self._tail_start :])

    def push(self, features: Floats) -> Update:
        tail = features if self.tail is None else np.concatenate([self.tail, features])
        logits = run_offline(self._network, self._layout, tail)
        update = Update(self._final_frames, logits[self._final_frames - self._tail_start :])
        stride, reach = self._layout.stride, self._layout.reach
        self._final_frames = max((self._tail_start + len(tail)) // stride * stride - reach, 0)
        tail_start = max(self._final_frames - reach, 0)
        self.tail, self._tail_start = tail[tail_start - self._tail_start :].copy(), tail_start
        return update
