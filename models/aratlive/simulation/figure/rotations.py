"""Rotation matrices, batched over any leading axes."""

import cv2
import numpy as np

from aratlive.models.arrays import Floats, unit

X, Y, Z = 0, 1, 2
MIRROR = np.array([-1.0, 1.0, 1.0])


def about(axis: int, angle_deg: Floats | float) -> Floats:
    angle = np.radians(angle_deg)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.zeros((*np.shape(angle), 3, 3))
    matrix[..., axis, axis] = 1
    matrix[..., first, first] = matrix[..., second, second] = np.cos(angle)
    matrix[..., second, first] = np.sin(angle)
    matrix[..., first, second] = -matrix[..., second, first]
    return matrix


def attitude(yaw_deg: Floats | float, pitch_deg: Floats | float, roll_deg: Floats | float) -> Floats:
    """Turns +y to the left by yaw and up by pitch; roll lowers the +x side."""
    return about(Z, yaw_deg) @ about(X, pitch_deg) @ about(Y, roll_deg)


def frame(along: Floats, across: Floats) -> Floats:
    """The frame whose y axis is `along` and whose x axis is nearest to `across`."""
    y = unit(along)
    x = unit(across - y * dot(across, y)[..., None])
    return np.stack([x, y, np.cross(x, y)], axis=-1)


def part_of(rotation: Floats, shares: Floats) -> Floats:
    """One rotation, carried out to each of several shares of its angle."""
    vector = np.asarray(cv2.Rodrigues(rotation)[0], np.float64)[:, 0]
    skew = np.cross(np.eye(3), unit(vector))
    angle = (np.linalg.norm(vector) * shares)[:, None, None]
    result: Floats = np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * (skew @ skew)
    return result


def turn(rotation: Floats, vectors: Floats) -> Floats:
    result: Floats = (rotation @ vectors[..., None])[..., 0]
    return result


def inverse(rotation: Floats) -> Floats:
    return rotation.swapaxes(-1, -2)


def mirrored(rotation: Floats) -> Floats:
    """The same rotation as seen in a mirror that swaps left and right."""
    result: Floats = rotation * MIRROR * MIRROR[:, None]
    return result


def dot(first: Floats, second: Floats) -> Floats:
    result: Floats = (first * second).sum(axis=-1)
    return result


def angle_deg(first: Floats, second: Floats) -> Floats:
    result: Floats = np.degrees(np.arccos(np.clip(dot(unit(first), unit(second)), -1, 1)))
    return result


def heading_deg(direction: Floats) -> float:
    return float(np.degrees(np.arctan2(-direction[X], direction[Y])))
