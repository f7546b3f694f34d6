"""Coloured triangle meshes, and the simple solids that furniture and objects are made of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aratlive.models.arrays import Floats, Ints, unit
from aratlive.simulation.rendering.look import Colour


@dataclass(frozen=True)
class Mesh:
    vertices_m: Floats
    normals: Floats
    colours: Floats  # RGB and gloss
    faces: Ints

    def moved(self, offset_m: ArrayLike, rotation: Floats | None = None) -> "Mesh":
        turned = np.eye(3) if rotation is None else rotation.T
        return Mesh(
            self.vertices_m @ turned + np.asarray(offset_m), self.normals @ turned, self.colours, self.faces
        )


def join(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices_m) for mesh in meshes[:-1])])
    return Mesh(
        np.concatenate([mesh.vertices_m for mesh in meshes]),
        np.concatenate([mesh.normals for mesh in meshes]),
        np.concatenate([mesh.colours for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]),
    )


def box(low_m: ArrayLike, high_m: ArrayLike, colour: Colour) -> Mesh:
    corners, normals = [], []
    for axis in range(3):
        for sign in (-1, 1):
            normal, across, along = sign * np.eye(3)[axis], sign * np.eye(3)[axis - 2], np.eye(3)[axis - 1]
            corners += [normal + a * across + b * along for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
            normals += [normal] * 4
    vertices_m = np.where(np.array(corners) > 0, high_m, low_m).astype(float)
    faces = np.arange(24).reshape(6, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return Mesh(vertices_m, np.array(normals), np.tile([*colour, 0], (24, 1)), faces)


def lathe(profile_m: ArrayLike, colour: Colour, gloss: float = 0, rounded: bool = False) -> Mesh:
    """Spins (radius, height) points about z. The profile runs outward along the bottom, then up."""
    sides, points_m = 18, np.asarray(profile_m, float)
    ends_m = np.stack([points_m[:-1], points_m[1:]], axis=1).reshape(-1, 2)
    outward = (
        unit(ends_m) if rounded else np.repeat(unit(np.diff(points_m, axis=0))[:, ::-1] * [1, -1], 2, axis=0)
    )
    angles = np.arange(sides) * 2 * np.pi / sides
    ring = np.stack([np.cos(angles), np.sin(angles), np.ones(sides)], axis=1)
    vertices_m, normals = ((flat[:, None, [0, 0, 1]] * ring).reshape(-1, 3) for flat in (ends_m, outward))
    here, onward = np.arange(sides), (np.arange(sides) + 1) % sides
    band = np.stack([here, onward, onward + sides, here, onward + sides, here + sides], axis=1).reshape(-1, 3)
    faces = (2 * sides * np.arange(len(points_m) - 1)[:, None, None] + band).reshape(-1, 3)
    return Mesh(vertices_m, normals, np.tile([*colour, gloss], (len(vertices_m), 1)), faces)


def sphere(radius_m: float, colour: Colour, gloss: float) -> Mesh:
    angles = np.linspace(0, np.pi, 10)
    return lathe(radius_m * np.stack([np.sin(angles), -np.cos(angles)], axis=1), colour, gloss, rounded=True)


def cup(
    radius_m: float, height_m: float, wall_m: float, floor_m: float, colour: Colour, gloss: float
) -> Mesh:
    """Stands on z = 0. With no floor it is a tube; with a floor as high as itself, a rod."""
    inner_m = radius_m - wall_m
    profile_m = [(inner_m, 0), (radius_m, 0), (radius_m, height_m), (inner_m, height_m), (inner_m, floor_m)]
    return lathe([(0, 0), *profile_m, (0, floor_m)] if floor_m else profile_m, colour, gloss)
