"""Small patches on the edges of a view's first frame, and how well a later frame lines up with them.

Edges are used rather than corners because a clinic's plain walls and table have few corners. Lengths are in
the thumbnail's pixels.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, Pixels, lengths
from aratlive.models.compiling import Buffer2, Buffer3, Levels, compiled

_RADIUS, _CELL, _MAX_PATCHES = 3, 16, 128
_MIN_GRADIENT = 2.5  # levels a pixel; a camera's noise makes less
_MIN_CORRELATION, _MIN_CORRELATION_TO_PULL = 0.85, 0.6
_MIN_PATCHES_EACH_WAY = 3.0
_LEAST_ENERGY = 1e-6
_ROBUST_SCALES = (1.5, 1.0, 0.5, 0.3)  # one Gauss-Newton step for each
UNMOVED = np.eye(2, 3)


@dataclass(frozen=True)
class Alignment:
    in_view: Mask
    correlations: Floats
    pulls: Floats  # n x 2: the shift across each patch's edge that is left over

    def within(self, tolerance: float) -> Mask:
        return self.in_view & (self.correlations > _MIN_CORRELATION) & (lengths(self.pulls) < tolerance)


class EdgePatches:
    def __init__(self, first: Pixels, excluded: Mask | None = None) -> None:
        down, across = np.gradient(first.astype(np.float32))
        centres = _strongest_edges(np.asarray(across**2 + down**2), excluded)
        offsets = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1][::-1].reshape(2, -1).T
        points = centres[:, None] + offsets
        self._indices = np.ascontiguousarray(points[..., 1] * first.shape[1] + points[..., 0])
        self._points, self.centres = points.astype(np.float32), centres.astype(np.float64)
        self._patches = first.take(self._indices).astype(float)
        self._patches -= self._patches.mean(axis=1, keepdims=True)
        # At zero mean and unit length, a change of exposure is no change.
        contrasts = np.sqrt((self._patches**2).sum(axis=1) + _LEAST_ENERGY)
        self._patches /= contrasts[:, None]
        gradients = np.stack([across.take(self._indices), down.take(self._indices)], axis=1).astype(float)
        gradients -= gradients.mean(axis=2, keepdims=True)
        structure = gradients @ gradients.transpose(0, 2, 1)
        energies = np.maximum(np.trace(structure, axis1=1, axis2=2), 1e-3)[:, None, None]
        # Each patch has one vote, which it spends on the directions that it can tell apart.
        self._directions = structure / energies
        self._pull_of_error = np.ascontiguousarray(-gradients * contrasts[:, None, None] / energies)
        self.fix_both_directions = _weakest(*self._directions.sum(axis=0).flat) >= _MIN_PATCHES_EACH_WAY

    def align(self, levels: Pixels, matrix: Floats) -> Alignment:
        """`matrix` is a guess at the similarity from the first frame to this one."""
        if matrix is UNMOVED:
            samples, in_view = levels.take(self._indices), np.ones(len(self.centres), bool)
        else:
            places = np.asarray(cv2.transform(self._points, matrix), np.float32)
            across, down = cv2.split(places)
            samples = np.asarray(cv2.remap(levels, across, down, cv2.INTER_LINEAR), np.uint8)
            centres, size = places[:, places.shape[1] // 2], np.array(levels.shape[::-1])
            in_view = np.asarray(((centres >= _RADIUS) & (centres <= size - 1 - _RADIUS)).all(axis=1))
        return Alignment(in_view, *_compared(samples, self._patches, self._pull_of_error))

    def support(self, alignment: Alignment, tolerance: float) -> float:
        """The share of the patches in view that line up, in the direction where that share is least.

        A level edge stays in line however far a camera pans, so it must not vouch for the upright ones.
        """
        by_patch = self._directions.reshape(-1, 4)
        a, b, _, d = (alignment.in_view @ by_patch).tolist()
        if _weakest(a, b, b, d) < _MIN_PATCHES_EACH_WAY / 2:
            return 0.0
        inverse = np.array([[d, -b], [-b, a]]) / (a * d - b * b)
        return _weakest(*(inverse @ (alignment.within(tolerance) @ by_patch).reshape(2, 2)).ravel().tolist())

    def refined(self, levels: Pixels, matrix: Floats) -> Floats:
        """Inverse-compositional Lucas-Kanade on a similarity, with a Cauchy weight for each patch."""
        middle = self.centres.mean(axis=0)
        x, y = (self.centres - middle).T
        ones, zeros = np.ones_like(x), np.zeros_like(x)
        jacobians = np.array([[x, -y, ones, zeros], [y, x, zeros, ones]]).transpose(2, 0, 1)
        curvatures = jacobians.transpose(0, 2, 1) @ self._directions @ jacobians
        damping = 0.05 * np.diag([x.var() + y.var(), x.var() + y.var(), 1, 1])
        for scale in _ROBUST_SCALES:
            alignment = self.align(levels, matrix)
            usable = alignment.in_view & (alignment.correlations > _MIN_CORRELATION_TO_PULL)
            weights = usable * alignment.correlations**4 / (1 + (lengths(alignment.pulls) / scale) ** 2)
            pull = np.einsum("n,ndk,nd->k", weights, jacobians, alignment.pulls)
            a, b, *shift = np.linalg.solve(np.tensordot(weights, curvatures, 1) + damping, pull)
            linear = np.array([[1 + a, -b], [b, 1 + a]])
            matrix = matrix @ np.vstack(
                [np.column_stack([linear, middle - linear @ middle + shift]), [0, 0, 1]]
            )
        return matrix


def _strongest_edges(squared_gradients: Floats, excluded: Mask | None) -> Ints:
    """As x and y; at most one in each cell of a grid, so that they are spread out."""
    energy = np.asarray(cv2.blur(squared_gradients, (3, 3)))
    if excluded is not None:
        energy[excluded] = 0
    inner = energy[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
    inner = np.pad(inner, [(0, -side % _CELL) for side in inner.shape])
    rows, columns = inner.shape[0] // _CELL, inner.shape[1] // _CELL
    cells = inner.reshape(rows, _CELL, columns, _CELL).swapaxes(1, 2).reshape(rows * columns, _CELL**2)
    peaks = cells.max(axis=1)
    kept = np.argsort(-peaks, kind="stable")[:_MAX_PATCHES]
    kept = kept[peaks[kept] > _MIN_GRADIENT**2]
    within = cells[kept].argmax(axis=1)
    x, y = kept % columns * _CELL + within % _CELL, kept // columns * _CELL + within // _CELL
    return np.column_stack([x + _RADIUS, y + _RADIUS])


@compiled
def _compared(samples: Levels, patches: Buffer2, pull_of_error: Buffer3) -> tuple[Floats, Floats]:
    """Each patch's correlation with its samples, and its pull."""
    correlations, pulls = np.empty(len(patches)), np.empty((len(patches), 2))
    for patch, levels in enumerate(samples):
        total = squares = np.intp(0)
        for level in levels:
            total += np.intp(level)
            squares += np.intp(level) ** 2
        mean = total / len(levels)
        scale = 1 / math.sqrt(max(squares - total * mean, 0.0) + _LEAST_ENERGY)
        correlation = across = down = 0.0
        for i in range(len(levels)):
            normalised = (levels[i] - mean) * scale
            correlation += normalised * patches[patch, i]
            across += pull_of_error[patch, 0, i] * (normalised - patches[patch, i])
            down += pull_of_error[patch, 1, i] * (normalised - patches[patch, i])
        correlations[patch], pulls[patch, 0], pulls[patch, 1] = correlation, across, down
    return correlations, pulls


def _weakest(a: float, b: float, c: float, d: float) -> float:
    """The smaller eigenvalue of a 2 x 2 matrix, given row by row."""
    return (a + d) / 2 - math.sqrt(max((a - d) ** 2 / 4 + b * c, 0))
