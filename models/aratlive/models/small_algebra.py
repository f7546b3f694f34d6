"""Three-vectors and small systems of equations, for compiled code. A tuple needs no memory of its own."""

import math

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import helper

Triple = tuple[float, float, float]

_LEAST_PIVOT = 1e-18


@helper
def triple(values: Floats, start: int) -> Triple:
    return values[start], values[start + 1], values[start + 2]


@helper
def row(rows: Floats, index: int) -> Triple:
    return rows[index, 0], rows[index, 1], rows[index, 2]


@helper
def set_row(rows: Floats, index: int, value: Triple) -> None:
    rows[index, 0], rows[index, 1], rows[index, 2] = value


@helper
def plus(a: Triple, b: Triple) -> Triple:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def times(factor: float, a: Triple) -> Triple:
    return factor * a[0], factor * a[1], factor * a[2]


@helper
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def norm(a: Triple) -> float:
    return math.sqrt(dot(a, a))


@helper
def direction(a: Triple) -> Triple:
    return times(1 / max(norm(a), 1e-12), a)


@helper
def across(ray: Triple, a: Triple) -> Triple:
    """The part of `a` at right angles to a unit vector."""
    return minus(a, times(dot(a, ray), ray))


@helper
def product(matrix: Floats, a: Triple) -> Triple:
    return dot(row(matrix, 0), a), dot(row(matrix, 1), a), dot(row(matrix, 2), a)


@helper
def invert(symmetric: Floats) -> None:
    """A 3 x 3 matrix, in place."""
    a, b, c = row(symmetric, 0), row(symmetric, 1), row(symmetric, 2)
    scale = 1 / dot(a, cross(b, c))
    set_row(symmetric, 0, times(scale, cross(b, c)))
    set_row(symmetric, 1, times(scale, cross(c, a)))
    set_row(symmetric, 2, times(scale, cross(a, b)))


@helper
def cholesky(covariance: Floats, added_variances: Floats) -> Floats:
    """The upper factor of their sum. NumPy's own solvers take numba many seconds to compile."""
    size = len(covariance)
    upper = covariance.copy()
    for i in range(size):
        pivot = math.sqrt(max(upper[i, i] + added_variances[i], _LEAST_PIVOT))
        upper[i, i] = pivot
        for j in range(i + 1, size):
            upper[i, j] /= pivot
        for j in range(i + 1, size):
            subtract(upper[j, j:], upper[i, j], upper[i, j:])
    return upper


@helper
def subtract(target: Floats, factor: float, values: Floats) -> None:
    for i in range(len(target)):
        target[i] -= factor * values[i]


@helper
def solve(upper: Floats, values: Floats) -> Floats:
    """The system of which `upper` is the Cholesky factor."""
    size = len(values)
    solution = np.empty(size)
    for i in range(size):
        rest = values[i]
        for j in range(i):
            rest -= upper[j, i] * solution[j]
        solution[i] = rest / upper[i, i]
    for i in range(size - 1, -1, -1):
        rest = solution[i]
        for j in range(i + 1, size):
            rest -= upper[i, j] * solution[j]
        solution[i] = rest / upper[i, i]
    return solution
