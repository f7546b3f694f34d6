"""MMTA on a growing sequence. It keeps each layer's input and keys, and works only what a frame changes.

A new frame changes the windows that hold it, and each layer carries that a little further back. The result is
always that of the trained model on the whole sequence so far.
"""

import math
from typing import NamedTuple

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Singles2, Singles4, compiled, helper
from aratlive.models.runtime.bundle import WindowLayout
from aratlive.models.runtime.weights import weights_of
from aratlive.models.state.record import MOST_FRAMES

_QUERY, _KEY, _VALUE = range(3)
_NORM_EPSILON = 1e-5
_LEAST_EXPONENT = np.float32(-80)  # so that no window's weights all round to nothing
_QUERIES_AT_ONCE = 64


class Update(NamedTuple):
    first_frame: int  # no earlier frame's logits have changed
    logits: Floats  # from that frame to the newest; they replace what was given before


class _Layer(NamedTuple):
    """A linear map has its bias in its last row. A norm is a row of gains and one of biases."""

    norm: Floats
    project_in: Floats
    offset_bias: Floats
    project_out: Floats
    feed_norm: Floats
    widen: Floats
    narrow: Floats


class Segmenter:
    """The weights of a bundle's segmenter, which every trial shares."""

    def __init__(self, graph: bytes, layout: WindowLayout) -> None:
        weights, self.layout = weights_of(graph), layout

        def stacked(name: str) -> Floats:
            return np.ascontiguousarray(np.vstack([weights[f"{name}.weight"].T, weights[f"{name}.bias"]]))

        self.embed = stacked("embed.0"), stacked("embed.2")
        self.classify = stacked("classify.0"), stacked("classify.1")
        self.layers = [
            _Layer(
                stacked(f"{name}.norm"),
                stacked(f"{name}.attention.project_in"),
                weights[f"{name}.attention.offset_bias"].copy(),
                stacked(f"{name}.attention.project_out"),
                *(stacked(f"{name}.feed_forward.{part}") for part in (0, 1, 3)),
            )
            for name in (f"layers.{index}" for index in range(layout.layers))
        ]
        if any(layer.offset_bias.shape[1] != 2 * layout.window - 1 for layer in self.layers):
            raise ValueError("the segmenter's windows are not its card's, so it does not fit this release")

    def logits(self, features: Floats) -> Floats:
        """Of a whole sequence."""
        return StreamingSegmenter(self).put(0, features).logits


class StreamingSegmenter:
    """One trial's state."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        width, heads = segmenter.embed[1].shape[1], len(segmenter.layers[0].offset_bias)
        # Memory is taken only as these are written to.
        self._inputs = [np.empty((MOST_FRAMES, width), np.float32) for _ in segmenter.layers]
        self._projected = [
            np.empty((3, heads, MOST_FRAMES, width // heads), np.float32) for _ in self._inputs
        ]

    def put(self, first_frame: int, features: Floats) -> Update:
        """The sequence now ends with these features, which begin at that frame."""
        segmenter, layout, count = self._segmenter, self._segmenter.layout, first_frame + len(features)
        assert count <= MOST_FRAMES
        changed = _embedded(features, *segmenter.embed)
        for layer, inputs, projected in zip(segmenter.layers, self._inputs, self._projected, strict=True):
            inputs[first_frame:count] = changed
            changed = _layer(
                inputs[:count], first_frame, projected, layout.stride, layout.memberships, *layer
            )
            first_frame = count - len(changed)
        return Update(first_frame, _classified(changed, *segmenter.classify))


@helper
def _linear(values: Floats, weights: Floats) -> Floats:
    result = values @ weights[:-1]
    for frame in range(len(result)):
        _add(result[frame], weights[-1])
    return result


@helper
def _add(target: Floats, values: Floats) -> None:
    for i in range(len(target)):
        target[i] += values[i]


@helper
def _normalised(values: Floats, norm: Floats) -> Floats:
    result = np.empty(values.shape, np.float32)
    for frame in range(len(values)):
        own, total, squares = values[frame], 0.0, 0.0
        for value in own:
            total += value
            squares += float(value) ** 2
        mean = total / len(own)
        scale = 1 / math.sqrt(squares / len(own) - mean**2 + _NORM_EPSILON)
        for i in range(len(own)):
            result[frame, i] = (own[i] - mean) * scale * norm[0, i] + norm[1, i]
    return result


@helper
def _feed_forward(values: Floats, widen: Floats, narrow: Floats) -> Floats:
    hidden = _linear(values, widen)
    flat = hidden.reshape(-1)
    for i in range(len(flat)):
        flat[i] = max(flat[i], np.float32(0))
    return _linear(hidden, narrow)


@helper
def _weigh_keys(scores: Floats, own_block: int, stride: int, memberships: int, totals: Floats) -> None:
    """Turns one query's scores into its keys' weights, averaged over the query's windows.

    A pair of frames has the same score in every window, so windows differ only in what they divide by.
    `scores` begin with a whole block, and `own_block` counts from there.
    """
    blocks, highest = -(-len(scores) // stride), scores[0]
    for score in scores:
        highest = max(highest, score)
    for block in range(blocks):
        own, total = scores[block * stride : (block + 1) * stride], np.float32(0)
        for key in range(len(own)):
            own[key] = math.exp(max(own[key] - highest, _LEAST_EXPONENT))
            total += own[key]
        totals[0, block], totals[1, block] = total, 0
    for last in range(own_block, own_block + memberships):
        window = range(max(last - memberships + 1, 0), min(last + 1, blocks))
        in_window = 0.0
        for block in window:
            in_window += totals[0, block]
        for block in window:
            totals[1, block] += 1 / (memberships * in_window)
    for block in range(blocks):
        own, share = scores[block * stride : (block + 1) * stride], np.float32(totals[1, block])
        for key in range(len(own)):
            own[key] *= share


@helper
def _attend(
    projected: Floats, start: int, count: int, stride: int, memberships: int, offset_bias: Floats, out: Floats
) -> None:
    """For the queries from `start` on, one for each row of `out`."""
    spare, width = memberships - 1, projected.shape[3]
    first_key = max(start // stride - spare, 0) * stride
    stop_key = min(((start + len(out) - 1) // stride + memberships) * stride, count)
    totals, scale = np.empty((2, 2 * memberships)), np.float32(width**-0.5)
    for head in range(len(offset_bias)):
        scores = (
            projected[_QUERY, head, start : start + len(out)] @ projected[_KEY, head, first_key:stop_key].T
        )
        weights = np.zeros(scores.shape, np.float32)
        for index in range(len(out)):
            query = start + index
            low = max(query // stride - spare, 0) * stride
            high = min((query // stride + memberships) * stride, count)
            near, raw = weights[index, low - first_key : high - first_key], scores[index, low - first_key :]
            bias = offset_bias[head, low - query + stride * memberships - 1 :]
            for key in range(len(near)):
                near[key] = raw[key] * scale + bias[key]
            _weigh_keys(near, (query - low) // stride, stride, memberships, totals)
        updates = weights @ projected[_VALUE, head, first_key:stop_key]
        for index in range(len(out)):
            _add(out[index, head * width : (head + 1) * width], updates[index])


@compiled
def _embedded(features: Singles2, widen: Singles2, narrow: Singles2) -> Floats:
    return _feed_forward(features, widen, narrow)


@compiled
def _layer(
    inputs: Singles2,
    first: int,
    projected: Singles4,
    stride: int,
    memberships: int,
    norm: Singles2,
    project_in: Singles2,
    offset_bias: Singles2,
    project_out: Singles2,
    feed_norm: Singles2,
    widen: Singles2,
    narrow: Singles2,
) -> Floats:
    """`inputs` have changed from the frame `first` on. Gives the outputs that change, up to the newest."""
    count, heads, width = len(inputs), projected.shape[1], projected.shape[3]
    fresh = _linear(_normalised(inputs[first:], norm), project_in)
    for index, part, head in np.ndindex((len(fresh), 3, heads)):
        kept, own = projected[part, head, first + index], fresh[index, (part * heads + head) * width :]
        for i in range(width):
            kept[i] = own[i]
    start = max(first // stride - memberships + 1, 0) * stride
    updates = np.zeros((count - start, inputs.shape[1]), np.float32)
    for done in range(0, len(updates), _QUERIES_AT_ONCE):
        part_of_them = updates[done : done + _QUERIES_AT_ONCE]
        _attend(projected, start + done, count, stride, memberships, offset_bias, part_of_them)
    frames = _linear(updates, project_out)
    _add(frames.reshape(-1), inputs[start:].reshape(-1))
    _add(frames.reshape(-1), _feed_forward(_normalised(frames, feed_norm), widen, narrow).reshape(-1))
    return frames


@compiled
def _classified(frames: Singles2, norm: Singles2, weights: Singles2) -> Floats:
    return _linear(_normalised(frames, norm), weights)
